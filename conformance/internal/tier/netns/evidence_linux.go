package netns

import (
	"fmt"

	"github.com/throughline/throughline/conformance/internal/live"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/topology/network"
)

// watched returns the nodes of which evidence is kept beyond their logs.
func (w *world) watched() []*node {
	var nodes []*node
	for _, name := range w.job.Timeline.Nodes {
		if n := w.nodes[name]; n.tap != nil {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// dumpState writes down each target's state. A dump that fails says so in its place.
func (w *world) dumpState(when string) {
	waits := map[string]func() (string, error){}
	for _, n := range w.watched() {
		if !n.gone && len(n.build.Dump) > 0 {
			waits[fmt.Sprintf("state-%s-%s.txt", n.Name, when)] = n.beginHook(n.build.Dump, nil)
		}
	}
	for name, wait := range waits {
		output, err := wait()
		if err != nil {
			output = err.Error()
		}
		w.dumps[name] = []byte(output)
	}
}

func (w *world) evidence(wanted runner.Wanted) runner.Files {
	files := runner.Files{}
	if wanted.State {
		w.dumpState("after")
		files = w.dumps
	}
	for name, n := range w.nodes {
		files["target-"+name+".log"] = []byte(n.log.String())
	}
	taps := map[string]*network.Tap{}
	for _, n := range w.watched() {
		taps[n.Name] = n.tap
	}
	live.AddCapture(files, taps, w.began, wanted.Around)
	return files
}
