package explore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"github.com/throughline/throughline/conformance/engine"
	"github.com/throughline/throughline/internal/files"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim/explore/internal/program"
	"github.com/throughline/throughline/sim/explore/internal/shrink"
)

// Finding is the seeds that went wrong in one way.
type Finding struct {
	Symptom Symptom
	// Seeds are in order. The first is the one that is shrunk.
	Seeds []uint64
	// Steps are those of the smallest timeline, if one was looked for. Timeline and
	// Source are its files, as data and as Go, by their paths from the report's folder.
	Steps            []string
	Timeline, Source string
	// Shrunk is the result of running it once more, if that failed too.
	Shrunk *reports.Result
	// Note says how shrinking went.
	Note string
}

// findings groups the seeds by their first symptom that is not known.
func (x *explorer) findings() (findings []Finding) {
	for _, seed := range slices.Sorted(maps.Keys(x.results)) {
		symptom, novel := x.known.novelty(x.results[seed])
		if !novel {
			continue
		}
		if i := slices.IndexFunc(findings, func(f Finding) bool { return f.Symptom == symptom }); i >= 0 {
			findings[i].Seeds = append(findings[i].Seeds, seed)
		} else {
			findings = append(findings, Finding{Symptom: symptom, Seeds: []uint64{seed}})
		}
	}
	return findings
}

// shrink looks for the smallest timeline with the finding's symptom. If ctx ends, that is the smallest so far.
func (x *explorer) shrink(ctx context.Context, f *Finding) error {
	seed := f.Seeds[0]
	name, description := nameOf(seed)+"-shrunk", fmt.Sprintf("What is left of seed %d, which showed %s, keeps every promise.", seed, f.Symptom)
	run := func(t *timeline.Timeline, keep bool) (reports.Result, bool) {
		result, err := x.engine.Run(ctx, engine.Case{
			Name: name, Scenario: scenarios.FromTimeline(t), Seed: seed, Keep: func(r reports.Result) bool { return keep && f.Symptom.shownBy(r) },
		}, func(int, string) {})
		return result, err == nil && f.Symptom.shownBy(result)
	}
	shrinker := shrink.Shrinker{
		Admit: func(p program.Program) (*timeline.Timeline, error) { return x.target.Admit(p, name, description) },
		Fails: func(t *timeline.Timeline) bool {
			_, fails := run(t, false)
			return fails
		},
		Adopted: func(t *timeline.Timeline) {
			if x.Progress != nil {
				x.Progress.Shrinking(nameOf(seed), len(t.Steps))
			}
		},
		Workers: x.engine.Workers(), Budget: x.ShrinkRuns,
	}
	whole, err := x.target.Generate(seed)
	if err != nil {
		return err
	}
	before, err := shrinker.Admit(whole)
	if err != nil {
		return err
	}
	shrinker.Adopted(before)
	if !shrinker.Fails(before) {
		if ctx.Err() == nil {
			f.Note = "It did not come again, so it depends on timing and was not shrunk."
		}
		return nil
	}
	smallest := shrinker.Shrink(ctx, whole)
	after, err := shrinker.Admit(smallest.Program)
	if err != nil {
		return err
	}
	f.Note = fmt.Sprintf("Shrunk from %d steps to %d in %d runs.", len(before.Steps), len(after.Steps), smallest.Runs)
	if !smallest.Minimal {
		f.Note += " More runs might shrink it further."
	}
	if result, fails := run(after, true); fails {
		result.Notes, f.Shrunk = append(slices.Clip(result.Notes), f.Note), &result
	} else if ctx.Err() == nil {
		f.Note += " That did not fail a second time, so it depends on timing."
	}
	return x.save(f, smallest.Program, after)
}

// save writes a finding's timeline as data and as Go, and names the files in its result.
func (x *explorer) save(f *Finding, p program.Program, t *timeline.Timeline) error {
	for _, step := range t.Steps {
		f.Steps = append(f.Steps, step.Text)
	}
	source, err := p.Source(t.Name, t.Description)
	if err != nil || x.Out == "" {
		return err
	}
	f.Timeline, f.Source = path.Join("scenarios", t.Name, "timeline.json"), path.Join("scenarios", t.Name, "scenario.go")
	if f.Shrunk != nil {
		f.Shrunk.Files.Evidence = append(f.Shrunk.Files.Evidence, f.Source)
	} else {
		whole := x.results[f.Seeds[0]]
		whole.Files.Evidence = append(whole.Files.Evidence, f.Timeline, f.Source)
		x.results[f.Seeds[0]] = whole
	}
	place := func(name string) string { return filepath.Join(x.Out, filepath.FromSlash(name)) }
	return errors.Join(files.WriteJSON(place(f.Timeline), t), files.Write(place(f.Source), source))
}
