package objects

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Listeners knows on which ports the pods of a timeline listen.
type Listeners struct {
	t   *timeline.Timeline
	all []timeline.Port
}

// NewListeners reads the timeline.
func NewListeners(t *timeline.Timeline) Listeners { return Listeners{t, mentionedPorts(t)} }

// Of returns the pod's ports. The caller must not change them.
func (l Listeners) Of(pod timeline.Pod) []timeline.Port {
	switch {
	case strings.HasPrefix(pod.Name, timeline.ReservedPrefix):
		return append(runner.CanaryPorts(), runner.BystanderPorts()...)
	case pod.HostNetwork:
		return slices.DeleteFunc(listedPorts(l.t, pod.Name), func(p timeline.Port) bool {
			return !slices.Contains(l.all, timeline.Port{Protocol: p.Protocol, Port: p.Port})
		})
	}
	return l.all
}

// mentionedPorts returns every port number in the timeline under every protocol, so that misdelivery finds a listener.
func mentionedPorts(t *timeline.Timeline) []timeline.Port {
	var mentioned []timeline.Port
	for a := range t.Actions() {
		var applied struct {
			Kind  string
			Ports []timeline.Port
			Spec  struct{ Ports json.RawMessage }
		}
		switch {
		case a.PutService != nil:
			mentioned = append(mentioned, a.PutService.Ports...)
		case a.PutSlice != nil:
			mentioned = append(mentioned, a.PutSlice.Ports...)
		case a.StartFlows != nil:
			for _, f := range a.StartFlows {
				if f.To.Via == timeline.Direct {
					mentioned = append(mentioned, timeline.Port{Port: f.To.Port})
				}
			}
		case a.AddPod != nil:
			mentioned = append(mentioned, a.AddPod.Ports...)
			for _, p := range a.AddPod.HostPorts {
				mentioned = append(mentioned, timeline.Port{Port: p.Port}, timeline.Port{Port: p.TargetPort})
			}
		case a.Apply != nil && json.Unmarshal(a.Apply, &applied) == nil:
			if applied.Kind == "NetworkService" {
				_ = json.Unmarshal(applied.Spec.Ports, &applied.Ports) // what is no list of ports mentions none
			}
			mentioned = append(mentioned, applied.Ports...)
		}
	}
	return underEveryProtocol(t, mentioned)
}

// listedPorts returns the ports of the slices that list the pod. A pod on the host's network has no others to itself.
func listedPorts(t *timeline.Timeline, pod string) []timeline.Port {
	var listed []timeline.Port
	for a := range t.Actions() {
		if a.PutSlice != nil && slices.ContainsFunc(a.PutSlice.Endpoints, func(e timeline.Endpoint) bool { return e.Pod == pod }) {
			listed = append(listed, a.PutSlice.Ports...)
		}
	}
	return distinct(listed)
}

func underEveryProtocol(t *timeline.Timeline, ports []timeline.Port) []timeline.Port {
	protocols := []timeline.Protocol{timeline.TCP, timeline.UDP}
	if slices.Contains(t.Needs(), timeline.FeatureSCTP) {
		protocols = append(protocols, timeline.SCTP)
	}
	var all []timeline.Port
	for _, p := range distinct(ports) {
		for _, protocol := range protocols {
			all = append(all, timeline.Port{Protocol: protocol, Port: p.Port})
		}
	}
	return distinct(all)
}

func distinct(ports []timeline.Port) []timeline.Port {
	compare := func(a, b timeline.Port) int {
		return cmp.Or(cmp.Compare(a.Port, b.Port), cmp.Compare(a.Protocol, b.Protocol))
	}
	ports = slices.DeleteFunc(slices.SortedFunc(slices.Values(ports), compare), func(p timeline.Port) bool { return p.Port == 0 })
	return slices.CompactFunc(ports, func(a, b timeline.Port) bool { return compare(a, b) == 0 })
}
