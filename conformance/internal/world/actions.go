package world

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Do implements runner.World.
func (w *World) Do(a timeline.Action) error {
	if w.nodes.postpone(a) {
		return nil
	}
	w.recorder.beginAction()
	// A pod that takes another's address must have it by the end of its action. Any other starts beside the next.
	if a.AddPod != nil && a.AddPod.AddressOf == "" {
		return w.pods.add(*a.AddPod)
	}
	if err := w.pods.awaitStarting(); err != nil {
		return err
	}
	if err := w.perform(a); err != nil {
		return err
	}
	return w.settle()
}

func (w *World) perform(a timeline.Action) error {
	switch a.Kind() {
	case timeline.KindAddPod:
		return w.pods.add(*a.AddPod)
	case timeline.KindLabelPod:
		return w.pods.label(*a.LabelPod)
	case timeline.KindClosePod:
		w.pods.byName[a.ClosePod].Close()
	case timeline.KindDeletePod:
		return w.pods.delete(w.pods.byName[a.DeletePod])
	case timeline.KindKillPod:
		return w.pods.kill(w.pods.byName[a.KillPod])

	case timeline.KindPutService:
		return w.writer.PutService(*a.PutService)
	case timeline.KindDeleteService:
		return w.writer.DeleteService(a.DeleteService)
	case timeline.KindPutSlice:
		return w.writer.PutSlice(*a.PutSlice)
	case timeline.KindDeleteSlice:
		return w.writer.DeleteSlice(a.DeleteSlice)
	case timeline.KindApply:
		object, err := w.gateways.fit(a.Apply)
		if err != nil {
			return err
		}
		w.noteNodeWrite(object)
		return w.writer.ApplyText(string(object))
	case timeline.KindDelete:
		if a.Delete.Kind == "Node" {
			w.nodes.changing(a.Delete.Name)
		}
		return w.cluster.Delete(a.Delete.APIVersion, a.Delete.Kind, a.Delete.Namespace, a.Delete.Name)

	case timeline.KindLabelNode:
		return w.nodes.label(*a.LabelNode)
	case timeline.KindPutNode:
		return w.putNode(*a.PutNode)
	case timeline.KindPartition:
		return w.nodes.byName[a.Partition.Node].Partition(a.Partition.On)
	case timeline.KindFirewall:
		return w.nodes.byName[a.Firewall].Firewall()
	case timeline.KindTrouble:
		return w.nodes.trouble(*a.Trouble)
	case timeline.KindRemoveNode:
		return w.removeNode(w.nodes.byName[a.RemoveNode])

	case timeline.KindOutage:
		w.setOutage(a.Outage)
	case timeline.KindHoldEvents:
		w.disturb(a.HoldEvents, true, Gate.Hold)
	case timeline.KindReleaseEvents:
		w.disturb(a.ReleaseEvents, false, Gate.Release)
	case timeline.KindRelist:
		w.disturb(a.Relist, false, func(gate Gate, resource string, _ ...string) { gate.BreakWatches(resource) })
	case timeline.KindInterrupt:
		return w.interrupt(a.Interrupt)

	case timeline.KindCloudFaults:
		w.cloud.Misbehave(*a.CloudFaults)
	case timeline.KindFailover:
		return w.cloud.failover()
	case timeline.KindStartController:
		w.cloud.ControllerStarts()
		return w.Start(history.CloudHost, "")
	case timeline.KindStopController:
		return w.Stop(history.CloudHost, true)

	case timeline.KindStartFlows, timeline.KindStopFlows, timeline.KindStart, timeline.KindStop, timeline.KindWait, timeline.KindInspect,
		timeline.KindPauseFlows, timeline.KindResumeFlows, timeline.KindCensus:
		return fmt.Errorf("the action %s is the runner's to perform", a.Kind())
	}
	return nil
}

// add notes what an action asks of a tier.
func (d *demands) add(a timeline.Action) {
	switch a.Kind() {
	case timeline.KindAddPod:
		d.pods[a.AddPod.Node]++
		d.when(a.AddPod.AddressOf != "", ChosenAddresses)
		d.when(a.AddPod.MTU > 0, PathMTU)
		d.needsKubelet(a.AddPod.Node)
	case timeline.KindDeletePod:
		d.when(true, DeletedPods)
	case timeline.KindApply:
		var object struct{ Kind string }
		_ = json.Unmarshal(a.Apply, &object) // the timeline has been validated
		d.when(object.Kind == "Pod" || object.Kind == "Node", BareObjects)
	case timeline.KindDelete:
		d.when(a.Delete.Kind == "Pod" || a.Delete.Kind == "Node", BareObjects)
		d.when(a.Delete.Kind == "Namespace", EmptyDeletion)
	case timeline.KindStartFlows:
		d.when(slices.ContainsFunc(a.StartFlows, func(f timeline.Flow) bool { return f.Mode == timeline.Malformed }), MalformedPackets)
		d.when(slices.ContainsFunc(a.StartFlows, func(f timeline.Flow) bool {
			return f.ServerName != "" || f.Bulk > 0 || f.Strays || f.ServerFirst && f.To.Protocol == timeline.UDP
		}), RealSockets)
		d.when(slices.ContainsFunc(a.StartFlows, func(f timeline.Flow) bool { return f.To.Via == timeline.HealthCheck && f.To.Service == "" }), NodeInsides)
	case timeline.KindCensus:
		d.when(true, NodeInsides)
	case timeline.KindTrouble:
		d.when(true, NodeInsides)
		d.when(a.Trouble.Kind == timeline.Reboot, Reboots)
	case timeline.KindStart:
		d.needsKubelet(a.Start.Node)
	case timeline.KindStop:
		if !a.Stop.Kill {
			d.needsKubelet(a.Stop.Node)
		}
	case timeline.KindPartition:
		d.cut[a.Partition.Node] = a.Partition.On
	case timeline.KindPutNode:
		d.notReady[a.PutNode.Name] = a.PutNode.NotReady
	case timeline.KindHoldEvents, timeline.KindReleaseEvents, timeline.KindRelist:
		d.when(slices.Contains(d.t.Nodes, cmp.Or(a.HoldEvents, a.ReleaseEvents, a.Relist).Node), NodeGates)
	case timeline.KindOutage:
		d.when(slices.Contains(d.t.Nodes, a.Outage.Node), NodeGates)
	case timeline.KindFirewall:
		d.when(true, Netfilter)
	case timeline.KindInspect:
		d.when(true, Inspections)
	case timeline.KindInterrupt:
		d.when(true, InterruptedWrites)
	case timeline.KindLabelPod, timeline.KindClosePod, timeline.KindKillPod, timeline.KindPutService, timeline.KindDeleteService,
		timeline.KindPutSlice, timeline.KindDeleteSlice, timeline.KindStopFlows, timeline.KindRemoveNode, timeline.KindLabelNode,
		timeline.KindCloudFaults, timeline.KindStopController, timeline.KindStartController, timeline.KindFailover, timeline.KindWait,
		timeline.KindPauseFlows, timeline.KindResumeFlows:
	}
}
