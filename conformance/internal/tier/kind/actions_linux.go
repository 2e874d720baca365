package kind

import (
	"net"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/live"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/scenarios/timeline"
)

func (w *world) Open(f timeline.Flow) (runner.Traffic, error) {
	if err := w.settle(); err != nil {
		return nil, err
	}
	from := w.hosts[f.From]
	record, err := w.book.Flow(f, from.Host)
	if err != nil {
		return nil, err
	}
	from.counted = from.counted || from.Kind == history.Node
	return w.probes.Engine.Open(from.sockets.Via(w.nextHop(from, f.To)), record), nil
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
	case live.GatedNode(a) != "":
		live.Disturb(w.nodes[live.GatedNode(a)].gate.Gate, a)
		return nil
	}
	return w.writeObjects(a)
}
