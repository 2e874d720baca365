package world

import (
	"fmt"
	"maps"

	"github.com/throughline/throughline/conformance/internal/runner"
)

// EvidenceNodes is how many of a timeline's nodes, from the first, have more than their logs kept as evidence.
const EvidenceNodes = 8

// DumpState keeps each target's state as evidence. A dump that fails says so in its place.
func (w *World) DumpState(when string) {
	names := w.job.Timeline.Nodes
	for _, name := range names[:min(len(names), EvidenceNodes)] {
		p := w.processes.byName[name]
		if w.nodes.byName[name].removed || len(p.build.Dump) == 0 {
			continue
		}
		output, err := p.Exec(p.build.Dump, nil)
		if err != nil {
			output = err.Error()
		}
		w.dumps[fmt.Sprintf("state-%s-%s.txt", name, when)] = []byte(output)
	}
}

// Evidence returns the logs, and whatever else is wanted.
func (w *World) Evidence(wanted runner.Wanted) runner.Files {
	files := w.processes.logs()
	if wanted.State {
		w.DumpState("after")
		maps.Copy(files, w.dumps)
	}
	maps.Copy(files, w.substrate.Evidence(wanted.Around))
	return files
}
