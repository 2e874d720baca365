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
		for _, p := range w.processes.onNode(name) {
			if w.nodes.byName[name].removed || p.build == "" || len(p.component.Dump) == 0 {
				continue
			}
			output, err := p.Exec(p.component.Dump, nil)
			if err != nil {
				output = err.Error()
			}
			w.dumps[fmt.Sprintf("state-%s-%s.txt", p.name(), when)] = []byte(output)
		}
	}
}

// Evidence returns the logs, and whatever else is wanted.
func (w *World) Evidence(wanted runner.Wanted) runner.Files {
	files := runner.Files{}
	maps.Copy(files, w.substrate.Evidence(wanted.Around)) // a tier may bring the logs up to date only then
	for _, p := range w.processes.all {
		files[logName(p)] = []byte(p.log.String())
	}
	if wanted.State {
		w.DumpState("after")
		maps.Copy(files, w.dumps)
	}
	return files
}
