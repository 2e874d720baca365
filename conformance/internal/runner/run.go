package runner

import (
	"github.com/throughline/throughline/conformance/internal/checks"

	"errors"
	"fmt"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// errTargetDead ends a run early. The history says why, and the checks make a violation of that.
var errTargetDead = errors.New("the target is not at work")

type run struct {
	job   *Job
	world World
	h     *history.History
	model *checks.Model
	nodes map[string]*node
	// families are those in which canaries run.
	families []timeline.Family
	// opened has every flow in the history's order, and flows those of the timeline that still run.
	opened []Traffic
	flows  []*tracker
	// silent has the flows that are paused.
	silent     []*tracker
	bystanders []Traffic
	// listed has the timeline's slices that exist, by name.
	listed map[string]*timeline.Slice
	// postponed has the flows that wait for a pod to get its network.
	postponed []timeline.Flow
	// heirs are the pods that take a killed one's address, until they run.
	heirs []timeline.Pod
	// exited has the indices of the processes whose exits the runner has seen.
	exited map[int]bool
	// cloudFaults are those that the cloud has now.
	cloudFaults timeline.CloudFaults
	// inspecting means that the runner waits for a state which may depend on the rate of traffic, such as a full table.
	inspecting bool
	// statusMissed means that some status was not right by its deadline.
	statusMissed bool
	// overloaded means that a deadline ran out only because it could be extended no further.
	overloaded bool
}

// Run plays the job and returns its history. It calls begin as each step starts; step 0 is the target's first start.
func Run(job *Job, world World, begin func(step int, text string)) *history.History {
	h := &history.History{Version: history.Version, Timeline: job.Timeline, Features: job.Features, Components: job.Components()}
	r := &run{job: job, world: world, h: h, model: checks.NewModel(h), families: canaryFamilies(&job.Timeline), nodes: map[string]*node{}, exited: map[int]bool{}}
	err := r.play(begin)
	if errors.Is(err, errTargetDead) {
		err = nil
	}
	for _, traffic := range r.opened {
		traffic.Close()
		traffic.View(func(f *history.Flow) { h.Flows = append(h.Flows, *f) })
	}
	if recordErr := world.Record(h); err == nil {
		err = recordErr
	}
	if err != nil {
		h.Error = err.Error()
	}
	return h
}

func (r *run) play(begin func(int, string)) error {
	t := &r.job.Timeline
	boot := timeline.Step{Text: "start the target", Do: slices.Concat(t.Setup, r.policySetup())}
	for i, name := range t.Nodes {
		r.nodes[name] = &node{name: name, number: i + 1, build: r.job.First, held: map[string]heldEvents{}}
		boot.Do = append(boot.Do, r.canarySetup(r.nodes[name])...)
	}
	boot.Do = slices.Concat(boot.Do, r.addControllers(), firstStarts(t))
	for i, step := range append([]timeline.Step{boot}, t.Steps...) {
		if err := r.meetLeavers(step); err != nil {
			return err
		}
		begin(i, step.Text)
		r.h.Steps = append(r.h.Steps, history.Step{Text: step.Text, Source: step.Source, Start: r.world.Now()})
		err := r.step(step, &r.h.Steps[i])
		r.h.Steps[i].End = r.world.Now()
		if err == nil && i == 0 {
			err = r.startBystanders()
		}
		if err != nil {
			return fmt.Errorf("step %d (%s): %w", i, step.Text, err)
		}
	}
	// A last full round shows whether the final state lasts.
	if err := r.observe(r.flows, func(*tracker) bool { return true }); err != nil {
		return err
	}
	r.mark()
	r.paceBystanders(0)
	return errors.Join(r.stop(r.flows), r.awaitBystanders())
}

// step applies a step, and waits until it has come into effect wherever the target can know of it.
func (r *run) step(step timeline.Step, record *history.Step) error {
	for _, t := range r.flows {
		t.beginStep(record.Start)
	}
	for i, a := range step.Do {
		if len(r.h.Steps) > 1 && i > 0 && step.Do[i-1].PutService != nil && (a.PutSlice != nil || a.DeleteSlice != "") {
			if err := r.serviceComesFirst(); err != nil {
				return err
			}
		}
		if err := r.do(a); err != nil {
			return err
		}
	}
	if err := r.awaitPods(); err != nil {
		return err
	}
	if err := r.awaitMembers(); err != nil {
		return err
	}
	// The world finishes the step's writes, such as a new pod's object, only when it is asked what has happened.
	if err := r.refresh(); err != nil {
		return err
	}
	record.Applied = r.world.Now()
	if err := r.refresh(); err != nil {
		return err
	}
	for _, t := range r.flows {
		t.aim(record.Applied, r.paused(t), step.Waivers)
	}
	if err := r.awaitStarts(); err != nil {
		return err
	}
	if err := r.settle(r.flows); err != nil {
		return err
	}
	if err := r.settleControllers(record); err != nil {
		return err
	}
	// The canary comes after settling, lest it heal a missed update. It comes before
	// the mark, because it also proves that no event of this step is still on its way.
	restarted, err := r.serviceCanaries()
	if err != nil {
		return err
	}
	if err := r.policyCanary(); err != nil {
		return err
	}
	if err := r.observe(r.flows, func(t *tracker) bool { return t.touched || t.failed > 0 || t.handledBy(restarted) }); err != nil {
		return err
	}
	if err := r.awaitDamage(step.Waivers); err != nil {
		return err
	}
	if err := r.awaitHealth(); err != nil {
		return err
	}
	r.mark()
	return r.sample()
}

// refresh brings the history and its model up to date.
func (r *run) refresh() error {
	if err := r.world.Record(r.h); err != nil {
		return err
	}
	if err := r.noticeExits(); err != nil {
		return err
	}
	return r.model.Update()
}
