package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/checks"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/targets"
	"github.com/throughline/throughline/internal/files"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/reports/chart"
	"github.com/throughline/throughline/scenarios/catalog"
	"github.com/throughline/throughline/scenarios/timeline"
)

// capturedViolations is how many of a result's violations the packet capture covers.
const capturedViolations = 8

// attempt is one run of one scenario.
type attempt struct {
	result   reports.Result
	history  *history.History
	evidence runner.Files
	seed     uint64
}

// Run runs one case, and saves its files. It fails only if ctx ends first.
func (e *Engine) Run(ctx context.Context, c Case, step func(index int, text string)) (reports.Result, error) {
	result := reports.Result{Scenario: c.Name, Target: e.plan.Label, Tier: e.options.tier(), Verdict: reports.Unsupported, Reason: c.Untestable, Notes: c.Notes}
	if c.Scenario == nil || ctx.Err() != nil {
		return result, ctx.Err()
	}
	t, err := c.Scenario.Timeline()
	if err != nil {
		return withError(result, err), nil
	}
	result.Description, result.Reports, result.Needs = t.Description, t.Reports, t.Needs()
	if result.Reason = e.Unsupported(t); result.Reason != "" {
		return result, nil
	}
	for _, target := range e.plan.Targets() {
		result.Notes = slices.Compact(slices.Concat(result.Notes, target.Notes))
	}
	began := time.Now()
	worst := e.repeat(ctx, c, result, step)
	if e.options.EveryGap && worst.result.Verdict == reports.Pass {
		c, worst = e.everyGap(ctx, c, worst, result)
		t, _ = c.Scenario.Timeline() // it has been run
	}
	if e.plan.Compares && worst.history != nil {
		control := e.try(ctx, e.plan.Control(), c, worst.seed, result, func(index int, text string) { step(index, text+", on the old build alone") })
		attribute(&worst.result, t, control.result)
	}
	if ctx.Err() != nil {
		return result, ctx.Err()
	}
	worst.result.Seconds = seconds(time.Since(began))
	if err := e.save(c, t, &worst); err != nil {
		return withError(worst.result, fmt.Errorf("cannot save the scenario's files: %w", err)), nil
	}
	return worst.result, nil
}

// Unsupported says why the target or the tier cannot run the timeline, or is empty.
func (e *Engine) Unsupported(t *timeline.Timeline) string {
	if reason := cmp.Or(e.plan.Unsupported(t), checks.Unsupported(t)); reason != "" {
		return reason
	}
	job, err := e.job(e.plan, t, e.options.Seed)
	if err != nil {
		return "" // a mistake, which running it reports
	}
	return e.tier.Unsupported(job)
}

func (e *Engine) job(plan *targets.Plan, t *timeline.Timeline, seed uint64) (*runner.Job, error) {
	job, err := plan.Job(t, seed)
	if err == nil {
		job.RealAPI = e.options.API == realAPI
	}
	return job, err
}

// withError gives the result the verdict error, unless it has failed already.
func withError(result reports.Result, err error) reports.Result {
	if result.Verdict == reports.Fail {
		result.Notes = append(slices.Clip(result.Notes), err.Error())
	} else {
		result.Verdict, result.Reason = reports.Error, err.Error()
	}
	return result
}

// repeat returns the worst of the attempts, and of equally bad ones the first.
func (e *Engine) repeat(ctx context.Context, c Case, blank reports.Result, step func(int, string)) attempt {
	badness := map[reports.Verdict]int{reports.Pass: 1, reports.Error: 2, reports.Fail: 3}
	var worst attempt
	failed := 0
	for i := 0; i < max(e.options.Repeat, 1) && ctx.Err() == nil; i++ {
		a := e.try(ctx, e.plan, c, cmp.Or(c.Seed, e.options.Seed)+uint64(i), blank, step)
		if a.result.Verdict == reports.Fail {
			failed++
		}
		if badness[a.result.Verdict] > badness[worst.result.Verdict] {
			worst = a
		}
	}
	if e.options.Repeat > 1 {
		worst.result.Runs, worst.result.FailedRuns = e.options.Repeat, failed
	}
	return worst
}

func (e *Engine) try(ctx context.Context, plan *targets.Plan, c Case, seed uint64, blank reports.Result, step func(int, string)) attempt {
	a := attempt{result: blank, seed: seed}
	t, _ := c.Scenario.Timeline() // Run has looked
	job, err := e.job(plan, t, seed)
	if err == nil {
		a.evidence, err = e.tier.Run(ctx, job, runner.Observer{Step: step, Log: func(string, []byte) {}, Judge: func(h *history.History) runner.Wanted {
			a.history, a.result = h, judge(blank, h, c.Scenario.Checks())
			wanted := runner.Wanted{State: a.result.Verdict != reports.Pass}
			for _, v := range a.result.Violations[:min(len(a.result.Violations), capturedViolations)] {
				wanted.Around = append(wanted.Around, history.Time(v.Seconds*float64(time.Second)))
			}
			return wanted
		}})
	}
	if err != nil {
		a.result = withError(a.result, err)
	}
	return a
}

// save writes the attempt's files beside the report, and names them in its result.
func (e *Engine) save(c Case, t *timeline.Timeline, a *attempt) error {
	if e.options.Out == "" || c.Keep != nil && !c.Keep(a.result) {
		return nil
	}
	place := func(name string) (relative, full string) {
		relative = path.Join("scenarios", c.Name, name)
		return relative, filepath.Join(e.options.Out, filepath.FromSlash(relative))
	}
	saved := &a.result.Files
	var timelinePath, file string
	saved.Timeline, timelinePath = place("timeline.json")
	errs := []error{files.WriteJSON(timelinePath, t)}
	if a.history != nil {
		saved.History, file = place("history.json.gz")
		errs = append(errs, a.history.Save(file), chart.Save(file, a.history))
	}
	for _, name := range slices.Sorted(maps.Keys(a.evidence)) {
		relative, file := place(name)
		saved.Evidence, errs = append(saved.Evidence, relative), append(errs, files.Write(file, a.evidence[name]))
	}
	a.result.Repeat = e.repeatCommand(c, timelinePath, a.seed)
	return errors.Join(errs...)
}

func (e *Engine) repeatCommand(c Case, timelinePath string, seed uint64) string {
	words := []string{"throughline", "run"}
	for _, flag := range [][3]string{
		{"--target", e.options.Target}, {"--from", e.options.From}, {"--to", e.options.To},
		{"--tier", e.options.Tier, "netns"}, {"--api", e.options.API, embeddedAPI}, {"--image", e.options.Image},
	} {
		if flag[1] != "" && flag[1] != flag[2] { // the third is the default
			words = append(words, flag[0], quote(flag[1]))
		}
	}
	if catalog.Has(c.Scenario) {
		words = append(words, "--focus", quote("^"+regexp.QuoteMeta(c.Name)+"$"))
	} else {
		words = append(words, "--timeline", quote(timelinePath))
	}
	return strings.Join(append(words, "--seed", fmt.Sprint(seed)), " ")
}

// quote makes one word of text for a POSIX shell.
func quote(text string) string {
	if strings.Trim(strings.ToLower(text), "abcdefghijklmnopqrstuvwxyz0123456789_-+=:,./@") == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
