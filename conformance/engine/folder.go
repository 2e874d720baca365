package engine

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/throughline/throughline/internal/files"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/reports/chart"
	"github.com/throughline/throughline/scenarios/timeline"
)

func (e *Engine) openFolder() (err error) {
	open := reports.OpenFolder
	if e.options.Joins {
		open = reports.JoinFolder
	}
	if e.folder, err = open(e.options.Out); err != nil {
		return err
	}
	if e.options.BaselinePath != "" && e.folder.Overwrites(e.options.BaselinePath) {
		return fmt.Errorf("the run would replace its own baseline, %s: copy that elsewhere, or write the report into another folder", e.options.BaselinePath)
	}
	return nil
}

// Begin comes before the first case runs. From then on the folder's report is partial, and gains each result as
// that finishes. It returns the results that are resumed, and the cases that are still to run.
func (e *Engine) Begin(chosen Chosen) (resumed []reports.Result, left []Case, err error) {
	e.chosen = &chosen
	if e.folder == nil || e.options.Joins {
		return nil, chosen.Cases, nil
	}
	if e.options.Resume {
		if resumed, err = e.resumable(); err != nil {
			return nil, nil, err
		}
	}
	left = slices.DeleteFunc(slices.Clone(chosen.Cases), func(c Case) bool {
		return slices.ContainsFunc(resumed, func(r reports.Result) bool { return r.Scenario == c.Name })
	})
	return resumed, left, e.folder.Begin(e.partialReport(resumed), e.options.Baseline)
}

func (e *Engine) partialReport(results []reports.Result) *reports.Report {
	report := e.Report(*e.chosen, results)
	report.Run.Partial = true
	return report
}

// Finish writes the last report, against the baseline.
func (e *Engine) Finish(report, baseline *reports.Report) error {
	if e.folder == nil {
		return nil
	}
	err := e.folder.Finish(report, baseline)
	if e.diskFull.Load() {
		return errors.Join(fmt.Errorf("the disk of %s is full: make room, and run again with --resume", e.options.Out), err)
	}
	return err
}

// resumable returns the passes and failures in the folder's report, which must be of the same run.
func (e *Engine) resumable() (kept []reports.Result, err error) {
	old, err := e.folder.Report()
	if err != nil || old == nil || old.Run == nil || old.Run.Superseded {
		return nil, err
	}
	now := e.Report(*e.chosen, nil)
	for _, same := range []struct {
		what  string
		holds bool
	}{
		{"another target or build", bytes.Equal(asJSON(old.Targets), asJSON(now.Targets))},
		{"another release of throughline", old.Run.Throughline == now.Run.Throughline},
		{"another seed", old.Run.Seed == now.Run.Seed},
		{"another time to tolerate", old.Run.TolerateSeconds == now.Run.TolerateSeconds},
		{"another API", old.Run.API == now.Run.API},
		{"another selection of scenarios", [3]string{old.Run.Focus, old.Run.Label, old.Run.Shard} == [3]string{now.Run.Focus, now.Run.Label, now.Run.Shard}},
		{"another tier", !slices.ContainsFunc(old.Results, func(r reports.Result) bool { return r.Tier != e.Tier() })},
	} {
		if !same.holds {
			return nil, fmt.Errorf("cannot resume the report in %s, which is of %s: run without --resume to replace it", e.options.Out, same.what)
		}
	}
	for _, result := range old.Results {
		i := slices.IndexFunc(e.chosen.Cases, func(c Case) bool { return c.Name == result.Scenario })
		judged := result.Verdict == reports.Pass || result.Verdict == reports.Fail
		if i >= 0 && judged && max(result.Runs, 1) == max(e.options.Repeat, 1) && e.ranSameTimeline(result, e.chosen.Cases[i]) {
			kept = append(kept, result)
		}
	}
	return kept, nil
}

func asJSON(value any) []byte {
	text, _ := json.Marshal(value) // it has been stored
	return text
}

func (e *Engine) ranSameTimeline(result reports.Result, c Case) bool {
	saved, err := timeline.Load(filepath.Join(e.options.Out, filepath.FromSlash(result.Files.Timeline)))
	if err != nil || c.Scenario == nil {
		return false
	}
	now, _ := c.Scenario.Timeline() // Cases has looked
	return bytes.Equal(asJSON(saved), asJSON(now))
}

// maxUnfinishedLog bounds what is kept of each log of a scenario that is under way.
const maxUnfinishedLog = 8 << 20

// logKeeper returns what writes a scenario's logs as they grow, so that they outlast a run that is killed.
func (e *Engine) logKeeper(scenario string) func(file string, output []byte) {
	sizes := map[string]int{}
	return func(file string, output []byte) {
		sizes[file] += len(output)
		if e.folder != nil && sizes[file] <= maxUnfinishedLog {
			_ = files.Append(filepath.Join(e.folder.UnfinishedDir(scenario), file), output) // saving the result will say if there is no room
		}
	}
}

// keep saves the attempt's files, and adds its result to the folder's report.
func (e *Engine) keep(c Case, t *timeline.Timeline, a *attempt) reports.Result {
	if e.folder == nil {
		return a.result
	}
	_ = os.RemoveAll(e.folder.UnfinishedDir(c.Name)) // the next run removes what is left
	if c.Keep != nil && !c.Keep(a.result) {
		return a.result
	}
	var err error
	if e.chosen != nil {
		err = e.folder.Claim(e.partialReport(nil), e.options.Baseline)
	}
	if err == nil {
		err = e.save(c, t, a)
	}
	if err != nil {
		a.result = withError(a.result, fmt.Errorf("cannot save the scenario's files: %w", err))
	}
	if e.chosen != nil {
		err = errors.Join(err, e.folder.Add(a.result, e.options.Baseline))
	}
	e.diskFull.CompareAndSwap(false, reports.DiskFull(err))
	return a.result
}

// save writes the attempt's files beside the report, and names in its result those that it could.
func (e *Engine) save(c Case, t *timeline.Timeline, a *attempt) (failures error) {
	write := func(name string, to func(file string) error) string {
		relative := path.Join("scenarios", c.Name, name)
		if err := to(filepath.Join(e.options.Out, filepath.FromSlash(relative))); err != nil {
			failures = cmp.Or(failures, err)
			return ""
		}
		return relative
	}
	saved := &a.result.Files
	saved.Timeline = write("timeline.json", func(file string) error { return files.WriteJSON(file, t) })
	if a.history != nil {
		saved.History = write("history.json.gz", a.history.Save)
	}
	if saved.History != "" {
		write("history.json.gz", func(file string) error { return chart.Save(file, a.history) })
	}
	for _, name := range slices.Sorted(maps.Keys(a.evidence)) {
		if relative := write(name, func(file string) error { return files.Write(file, a.evidence[name]) }); relative != "" {
			saved.Evidence = append(saved.Evidence, relative)
		}
	}
	if a.control != nil {
		if relative := write("old-build-history.json.gz", a.control.Save); relative != "" {
			saved.Evidence = append(saved.Evidence, relative)
		}
	}
	a.result.Repeat = e.repeatCommand(c, a.seed)
	return failures
}
