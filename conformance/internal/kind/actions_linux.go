package kind

import (
	"cmp"
	"fmt"
	"net"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/objects"
	"github.com/throughline/throughline/conformance/runner"
	"github.com/throughline/throughline/scenarios/timeline"
)

func (w *world) Open(f timeline.Flow) (runner.Traffic, error) {
	if err := w.settle(); err != nil {
		return nil, err
	}
	addr, err := w.book.Resolve(f.To)
	if err != nil {
		return nil, fmt.Errorf("flow %s: %w", f.Name, err)
	}
	from := w.hosts[f.From]
	from.counted = from.counted || from.Kind == history.Node
	record := history.Flow{Flow: f, Addr: addr, Client: from.Addrs[objects.FamilyIndex(f.To.Family)]}
	if addr.Addr().IsLoopback() {
		record.Client = addr.Addr()
	}
	return w.probes.Open(from.sockets, record, w.nextHop(from, f.To)), nil
}

func (w *world) nextHop(from *host, to timeline.Destination) net.HardwareAddr {
	if from.Kind == history.Outside && to.Node != "" {
		return w.nodes[to.Node].net.MAC
	}
	return from.net.NextHop
}

func (w *world) Do(a timeline.Action) error {
	if w.postpone(a) {
		return nil
	}
	w.recorder.begin()
	if a.AddPod != nil {
		return w.addPod(*a.AddPod)
	}
	defer w.recorder.end()
	if err := w.awaitPods(); err != nil {
		return err
	}
	switch {
	case a.OfCloud():
		return w.onCloud(a)
	case a.LabelPod != nil:
		p := w.pods[a.LabelPod.Pod]
		p.spec.Labels = a.LabelPod.Labels
		return w.label(p)
	case a.ClosePod != "":
		w.pods[a.ClosePod].backend.Close()
		return nil
	case a.DeletePod != "":
		return w.forget(w.pods[a.DeletePod])
	case a.KillPod != "":
		return w.killPod(w.pods[a.KillPod])
	case a.RemoveNode != "":
		return w.removeNode(w.nodes[a.RemoveNode])
	case a.Partition != nil:
		return w.partition(w.nodes[a.Partition.Node].machine, a.Partition.On)
	case a.Outage != nil:
		w.nodes[a.Outage.Node].gate.SetDown(a.Outage.On)
		return nil
	}
	switch events := cmp.Or(a.HoldEvents, a.ReleaseEvents, a.Relist); {
	case events == nil:
		return w.writeObjects(a)
	case a.HoldEvents != nil:
		w.nodes[events.Node].gate.Hold(events.Resource, events.Names...)
	case a.ReleaseEvents != nil:
		w.nodes[events.Node].gate.Release(events.Resource, events.Names...)
	default:
		w.nodes[events.Node].gate.BreakWatches(events.Resource)
	}
	return nil
}
