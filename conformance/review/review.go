// Package review answers whether an upgrade is safe for a cluster's Services. It chooses what to run, and sorts the failures into causes.
//
// It is part of the testbed's machinery and is not a promised API.
package review

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/throughline/throughline/conformance/engine"
	"github.com/throughline/throughline/internal/trackrecord"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/catalog"
	"github.com/throughline/throughline/scenarios/manifests"
	"github.com/throughline/throughline/scenarios/timeline"
)

const (
	// patience is how long a gap is watched for its end, so that one of a few seconds is timed and not taken for lasting.
	patience = 5 * time.Second
	// mostLoaded is what the testbed's address plan has room for.
	mostLoaded = 10_000
	// Past fewServices, a proxy's start takes most of a run. It then gets perService for each, on top of baseDeadline.
	fewServices, perService, baseDeadline = 200, 45 * time.Millisecond, 30 * time.Second
)

// Review is one that is ready to run.
type Review struct {
	// Services are the batches of the user's Services, and Catalog the scenarios that their features touch.
	Services, Catalog []engine.Case

	options engine.Options
	subject *engine.Subject
	survey  *manifests.Survey
	// typical means that the user gave no Services, so that every failure counts.
	typical bool
	ballast []json.RawMessage
	loaded  int
	// batches and timelines are by the name of a case.
	batches   map[string]*manifests.Batch
	timelines map[string]*timeline.Timeline
}

// New needs no root. The cluster may be nil. Of the catalog it runs only what the selection has.
func New(options engine.Options, cluster *manifests.Cluster, selection engine.Selection) (r *Review, err error) {
	if options.From == "" || options.To == "" {
		return nil, errors.New("a review needs both builds: --from, which runs today, and --to")
	}
	options.From, options.To, options.Patience = engine.AsDeployed(options.From), engine.AsDeployed(options.To), patience
	r = &Review{options: options, typical: cluster == nil, batches: map[string]*manifests.Batch{}, timelines: map[string]*timeline.Timeline{}}
	if r.subject, err = engine.Describe(options); err != nil {
		return nil, err
	}
	if r.typical {
		if cluster, err = manifests.Typical(); err != nil {
			return nil, err
		}
	}
	cluster.Narrow(r.subject.Features)
	if r.survey = cluster.Survey(); r.survey.Shapes == 0 {
		return nil, fmt.Errorf("none of the Services can be tested. %s", strings.Join(r.untested(), " "))
	}
	if r.loaded = r.survey.Shapes; r.subject.Proxy {
		r.loadServices()
	}
	return r, r.chooseCatalog(selection)
}

func (r *Review) loadServices() {
	if len(r.survey.Meeting(manifests.Demand{})) > r.survey.Shapes || len(r.survey.Batches) > 1 {
		dualStack := r.survey.Touches([]timeline.Feature{timeline.FeatureIPv6})
		r.ballast, r.loaded = r.survey.Ballast(min(r.subject.MostServices(), mostLoaded), dualStack)
	}
	for _, b := range r.survey.Batches {
		r.Services = append(r.Services, r.caseOf(b, r.loadedInPlace(b)))
	}
}

func (r *Review) loadedInPlace(b *manifests.Batch) *timeline.Timeline {
	t := b.InPlace(r.ballast)
	if r.loaded > fewServices {
		t.Deadline = timeline.Duration(baseDeadline + time.Duration(r.loaded)*perService)
	}
	if r.survey.Touches([]timeline.Feature{timeline.FeatureIPv6}) {
		t.Requires = append(t.Requires, timeline.FeatureIPv6)
	}
	return t
}

func (r *Review) caseOf(b *manifests.Batch, t *timeline.Timeline) engine.Case {
	r.batches[t.Name], r.timelines[t.Name] = b, t
	c := engine.Case{Name: t.Name, Scenario: scenarios.FromTimeline(t), Notes: b.Notes(), BlameOnly: true}
	if t.Deadline > 0 { // the load makes a gap longer, but does not decide which build has a fault
		unloaded := b.InPlace(nil)
		unloaded.Name = t.Name
		c.Lighter = scenarios.FromTimeline(unloaded)
	}
	return c
}

func (r *Review) chooseCatalog(selection engine.Selection) error {
	all, err := engine.Cases(catalog.All())
	if err != nil {
		return err
	}
	chosen, err := selection.Choose(all)
	for _, c := range chosen.Cases {
		t, _ := c.Scenario.Timeline() // Cases has looked
		// Only these run on the old build whatever the new one does, and so can show what is fixed.
		recorded := slices.ContainsFunc(trackrecord.All(), func(f trackrecord.Fault) bool {
			return f.Scenario == c.Name && (f.Affects(r.subject.From) || f.Affects(r.subject.To))
		})
		quick := slices.Contains(t.Labels, "quick")
		if r.concerns(t) && (recorded || quick || !repeats(t)) {
			c.BlameOnly = !recorded && r.subject.From.Implementation == "kube-proxy"
			r.Catalog, r.timelines[c.Name] = append(r.Catalog, c), t
		}
	}
	return err
}

// repeats reports whether the timeline only varies another, by its family or by the upgrade that the user's own Services go through.
func repeats(t *timeline.Timeline) bool {
	return strings.HasSuffix(t.Name, "-ipv6") || slices.Contains(t.Labels, "enduring") || slices.Contains(t.Labels, "large")
}

func (r *Review) concerns(t *timeline.Timeline) bool {
	switch ofServices := slices.Equal(t.Subjects(), []timeline.Role{timeline.ProxyRole}); {
	case !r.subject.Supports(t) || t.Cloud != nil:
		return false
	case slices.ContainsFunc(t.Needs(), func(f timeline.Feature) bool { return slices.Contains(r.subject.Lost, f) && !r.misses(f) }):
		return false // the review names the loss
	case r.typical:
		return true
	case !ofServices:
		return !r.subject.Proxy
	case strings.HasPrefix(t.Name, "udp/") && len(r.survey.Meeting(manifests.Demand{Protocol: timeline.UDP})) == 0:
		return false
	}
	return r.survey.Touches(t.Needs()) && len(r.survey.Meeting(manifests.Demand{Settings: manifests.SettingsIn(t)})) > 0
}

// misses reports whether the loss of a feature is a fault: a manifest asks for it, or Kubernetes does.
// No manifest shows whether clients rely on the others, such as node ports on the loopback address.
func (r *Review) misses(f timeline.Feature) bool {
	return r.survey.Asks(f) || !f.Optional() && (r.typical || r.survey.Touches([]timeline.Feature{f}))
}

// Estimate guesses how long the review takes if it needs no other plan.
func (r *Review) Estimate() time.Duration {
	const startsInBatch, perServiceAndStart = 5, 15 * time.Millisecond
	rounds := (len(r.Services) + timedAtOnce() - 1) / timedAtOnce()
	loading := time.Duration(rounds*startsInBatch*r.loaded) * perServiceAndStart
	return loading + r.subject.Estimate(r.Services) + r.subject.Estimate(r.Catalog)
}

// Preview says, a sentence each, what would run and what is known without running.
func (r *Review) Preview() []string {
	return slices.Concat([]string{fmt.Sprintf(
		"The review probes %s of Service, with %s loaded, and runs %s of the catalog. It takes %s.",
		counted(r.survey.Shapes, "shape"), counted(r.loaded, "Service"), counted(len(r.Catalog), "scenario"), engine.Roughly(r.Estimate()),
	)}, r.changes(), r.untested())
}

func (r *Review) changes() []string {
	changes := slices.Clone(r.subject.Untuned)
	for _, f := range r.subject.Lost {
		changes = append(changes, lossOf(f))
	}
	return changes
}

func lossOf(f timeline.Feature) string {
	return fmt.Sprintf("The new build lacks the feature %s: %s", f, f.About())
}

func (r *Review) untested() (notes []string) {
	const named = 6
	for _, reason := range slices.Sorted(maps.Keys(r.survey.Untested)) {
		names := r.survey.Untested[reason]
		if len(names) > named {
			names = append(names[:named:named], fmt.Sprintf("and %d more", len(names)-named))
		}
		notes = append(notes, fmt.Sprintf("%s: %s.", strings.Join(names, ", "), reason))
	}
	if all := len(r.survey.Meeting(manifests.Demand{})); r.subject.Proxy && r.loaded < all {
		notes = append(notes, fmt.Sprintf("Only %d of the %d Services were loaded, to spare this machine's kernel. A gap in the cluster may be longer.", r.loaded, all))
	}
	return append(notes, r.survey.Notes...)
}

// Progress is that of an engine, which is also told of further cases.
type Progress interface {
	engine.Progress
	More(cases int)
}

// Run writes the report, and returns it. It is nil if nothing could be started.
func (r *Review) Run(ctx context.Context, progress Progress) (*reports.Report, error) {
	e, err := engine.New(ctx, r.options)
	if err != nil {
		return nil, err
	}
	chosen := engine.Chosen{Cases: slices.Concat(r.Services, r.Catalog), Only: true}
	if _, _, err := e.Begin(chosen); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	progress.More(len(chosen.Cases))
	timed, rest := r.Services, []engine.Case{}
	for _, c := range r.Catalog {
		if r.timelines[c.Name].Swaps() {
			timed = append(slices.Clip(timed), c)
		} else {
			rest = append(rest, c)
		}
	}
	results := append(e.RunFew(ctx, timed, progress, timedAtOnce()), e.RunAll(ctx, rest, progress)...)
	review := r.conclude(results)
	if unsafe(review.Upgrade) || unsafe(review.Rollback) {
		var more []reports.Result
		review.Plans, more = r.tryPlans(ctx, e, progress)
		results = append(results, more...)
	}
	report := e.Report(chosen, results)
	report.Review = review
	return report, errors.Join(e.Finish(report, nil), e.Close())
}

// timedAtOnce gives each swap of builds a processor, or its gap would be as long as the machine is busy.
func timedAtOnce() int { return runtime.GOMAXPROCS(0) }

func unsafe(a reports.Answer) bool { return !a.Safe && !a.Unknown }

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
