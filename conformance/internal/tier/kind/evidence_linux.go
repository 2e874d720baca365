package kind

import (
	"fmt"

	"github.com/throughline/throughline/conformance/internal/live"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/topology/network"
)

// dumpState writes down each target's state. A dump that fails says so in its place.
func (w *world) dumpState(when string) {
	for _, name := range w.job.Timeline.Nodes {
		n := w.nodes[name]
		if _, command := w.hooksOf(n); len(command) > 0 && n.pod != nil {
			output, err := w.hook(n, command)
			if err != nil {
				output = err.Error()
			}
			w.dumps[fmt.Sprintf("state-%s-%s.txt", name, when)] = []byte(output)
		}
	}
}

func (w *world) evidence(wanted runner.Wanted) runner.Files {
	files := runner.Files{}
	if wanted.State {
		w.dumpState("after")
		files = w.dumps
	}
	files["daemonset.log"] = []byte(w.target.log.String())
	taps := map[string]*network.Tap{}
	for name, n := range w.nodes {
		n.readLogs()
		if files["target-"+name+".log"] = []byte(n.log.String()); n.tap != nil {
			taps[name] = n.tap
		}
	}
	live.AddCapture(files, taps, w.began, wanted.Around)
	return files
}
