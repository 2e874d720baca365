package runner

import (
	"maps"

	"github.com/throughline/throughline/conformance/internal/rules/target"

	"cmp"
	"slices"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// inspectEvery spaces the runs of a hook, each of which is a process.
const inspectEvery = 100 * time.Millisecond

// do performs an action. A fault begins before its cause, and ends after its cure.
func (r *run) do(a timeline.Action) error {
	switch a.Kind() {
	case timeline.KindStartFlows:
		return r.start(a.StartFlows)
	case timeline.KindStopFlows:
		r.postponed = slices.DeleteFunc(r.postponed, func(f timeline.Flow) bool { return slices.Contains(a.StopFlows, f.Name) })
		flows := named(r.flows, a.StopFlows)
		if err := r.observe(flows, func(*tracker) bool { return false }); err != nil {
			return err
		}
		return r.stop(flows)
	case timeline.KindPauseFlows:
		return r.pause(named(r.flows, a.PauseFlows))
	case timeline.KindResumeFlows:
		r.resume(named(r.silent, a.ResumeFlows))
		return nil
	case timeline.KindWait:
		return r.wait(time.Duration(a.Wait))
	case timeline.KindCensus:
		return r.census(*a.Census)
	case timeline.KindInspect:
		return r.inspect(*a.Inspect)
	case timeline.KindStop:
		return r.stopTarget(a.Stop)
	case timeline.KindStart:
		return r.startTarget(a.Start)
	case timeline.KindPutNode, timeline.KindCloudFaults, timeline.KindStopController, timeline.KindStartController, timeline.KindFailover:
		return r.onCloud(a)
	case timeline.KindHoldEvents, timeline.KindReleaseEvents, timeline.KindRelist, timeline.KindOutage:
		return r.disturbAPI(a)

	case timeline.KindPartition:
		if a.Partition.On {
			r.begin(history.Partitioned, a.Partition.Node)
		} else {
			defer r.end(history.Partitioned, a.Partition.Node)
		}
		return r.world.Do(a)
	case timeline.KindFirewall:
		return r.world.Do(a)
	case timeline.KindClosePod:
		r.begin(history.Closed, a.ClosePod)
		return r.world.Do(a)

	// The rest change objects, or what a node has made of them.
	case timeline.KindTrouble:
		kind, node := troubleFaults[a.Trouble.Kind], a.Trouble.Node
		if kind != "" && !a.Trouble.Over {
			r.begin(kind, node)
		}
		if a.Trouble.Over || !a.Trouble.Kind.Lasts() {
			defer r.end(kind, node)
		}
		if kind != "" && kind != history.Wiped {
			return r.world.Do(a)
		}
	case timeline.KindInterrupt:
		if !a.Interrupt.Fail {
			r.begin(history.Stopped, a.Interrupt.Node)
		}
	case timeline.KindKillPod:
		r.kill(a.KillPod)
	case timeline.KindDeletePod:
		if cni := r.job.Builds[r.job.First].CNI(); cni != nil { // the plugins take its network
			r.kill(a.DeletePod)
		}
	case timeline.KindRemoveNode:
		if err := r.removeNode(a.RemoveNode); err != nil {
			return err
		}
	case timeline.KindAddPod:
		if a.AddPod.AddressOf != "" {
			r.heirs = append(r.heirs, *a.AddPod)
			defer r.noteHeirs()
		}
	case timeline.KindLabelPod, timeline.KindPutService, timeline.KindDeleteService,
		timeline.KindPutSlice, timeline.KindDeleteSlice, timeline.KindApply, timeline.KindDelete, timeline.KindLabelNode:
	}
	for _, n := range r.nodes {
		n.behind = true
	}
	return r.world.Do(a)
}

// troubleFaults has the troubles that excuse some failures.
var troubleFaults = map[timeline.TroubleKind]history.FaultKind{
	timeline.FlushRules: history.Wiped, timeline.FlushNAT: history.Wiped, timeline.Reboot: history.Wiped,
	timeline.FullConntrack: history.Congested, timeline.LinkDown: history.Partitioned,
}

func named(flows []*tracker, names []string) []*tracker {
	return slices.DeleteFunc(slices.Clone(flows), func(t *tracker) bool { return !slices.Contains(names, t.name) })
}

// tidyEvery is longer than kube-proxy keeps a chain that it has emptied.
const tidyEvery = 1100 * time.Millisecond

// census counts until nothing has leaked or, with nothing to compare, until the target has come to rest.
// A target may tidy up only when it next has work, so canaries give it some.
func (r *run) census(spec timeline.Census) error {
	var last map[string]int
	for passed := r.deadline(); ; {
		late := passed()
		counts, err := r.world.Census(spec.Node)
		if err != nil {
			return err
		}
		count := history.Census{Census: spec, At: r.world.Now(), Counts: counts}
		if late || spec.Against == "" && maps.Equal(counts, last) || spec.Against != "" && len(target.Leaks(count, r.h.Censuses)) == 0 {
			r.h.Censuses = append(r.h.Censuses, count)
			return nil
		}
		last, r.nodes[spec.Node].unproven = counts, spec.Against != ""
		if err := r.wait(tidyEvery); err != nil {
			return err
		}
		if _, err := r.serviceCanaries(); err != nil {
			return err
		}
	}
}

func (r *run) begin(kind history.FaultKind, host string) {
	if r.fault(kind, host) == nil {
		r.h.Faults = append(r.h.Faults, history.Fault{Kind: kind, Host: host, Start: r.world.Now(), End: history.Never})
	}
}

func (r *run) end(kind history.FaultKind, host string) {
	if f := r.fault(kind, host); f != nil {
		f.End = r.world.Now()
	}
}

// fault returns the host's fault of that kind, if it has one now.
func (r *run) fault(kind history.FaultKind, host string) *history.Fault {
	for i, f := range r.h.Faults {
		if f.Kind == kind && f.Host == host && f.End == history.Never {
			return &r.h.Faults[i]
		}
	}
	return nil
}

func (r *run) kill(pod string) {
	r.begin(history.Dead, pod)
	r.end(history.Closed, pod)
}

func (r *run) removeNode(name string) error {
	if err := r.refresh(); err != nil {
		return err
	}
	for _, host := range r.h.Hosts {
		if host.Kind == history.Pod && host.Node == name {
			r.kill(host.Name)
		}
	}
	r.begin(history.Partitioned, name)
	if !r.nodes[name].running {
		return nil
	}
	return r.stopTarget(&timeline.Stop{Node: name, Kill: true})
}

func (r *run) inspect(spec timeline.Inspect) error {
	in := history.Inspection{Inspect: spec}
	r.inspecting = true
	r.pace(nil)
	defer r.pace(nil)
	defer func() { r.inspecting = false }()
	var next history.Time
	_, err := r.await(r.deadline(), func() bool {
		if r.world.Now() < next {
			return false
		}
		output, err := r.world.Inspect(spec.Node, spec.Query)
		in.At, in.Output, next = r.world.Now(), output, r.world.Now()+inspectEvery
		if err != nil {
			in.Error = err.Error()
		}
		return err != nil || target.Unmet(in, r.h.Inspections) == ""
	})
	if err == nil {
		r.h.Inspections = append(r.h.Inspections, in)
	}
	return err
}

// disturbAPI performs an action on a node's view of the API.
func (r *run) disturbAPI(a timeline.Action) error {
	var n *node
	if events := cmp.Or(a.HoldEvents, a.ReleaseEvents, a.Relist); events != nil {
		n = r.nodes[events.Node]
		n.trackEvents(a, events)
	} else {
		n = r.nodes[a.Outage.Node]
		n.outage = a.Outage.On
	}
	if n.disconnected() {
		r.begin(history.Disconnected, n.name)
	} else {
		defer r.end(history.Disconnected, n.name)
		n.unproven = true
	}
	return r.world.Do(a)
}
