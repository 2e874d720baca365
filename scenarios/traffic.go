package scenarios

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/throughline/throughline/scenarios/timeline"
)

// Traffic is a set of running flows.
type Traffic struct {
	s     *Script
	names []string
}

// TrafficOption changes the flows that [Script.Hold] starts.
type TrafficOption func(*trafficSettings)

type trafficSettings struct {
	timeline.Flow
	modes []timeline.Mode
	count int
}

// Only starts flows of the given modes, each on the protocols that have it.
func Only(modes ...timeline.Mode) TrafficOption {
	return func(t *trafficSettings) { t.modes = modes }
}

// Count sets the number of flows in each mode that keeps a socket.
func Count(n int) TrafficOption { return func(t *trafficSettings) { t.count = n } }

// Sizes sets the payload sizes, which each flow uses in turn.
func Sizes(sizes ...int) TrafficOption { return func(t *trafficSettings) { t.Sizes = sizes } }

// Sweep uses the payload sizes from first to last, in strides of step.
func Sweep(first, last, step int) TrafficOption {
	var sizes []int
	for size := first; size <= min(last, timeline.MaxSize+step); size += max(step, 1) {
		sizes = append(sizes, size)
	}
	return Sizes(sizes...)
}

// FromPort fixes the client's ports: the first flow of each protocol uses the
// given one, the next the one above, and so on. A flow of new connections uses
// its port again for each.
func FromPort(port uint16) TrafficOption { return func(t *trafficSettings) { t.SourcePort = port } }

// NoChecksum sends IPv4 UDP with a zero checksum.
func NoChecksum() TrafficOption { return func(t *trafficSettings) { t.NoChecksum = true } }

// IPOptions adds IPv4 options, or IPv6 extension headers, to every packet.
func IPOptions() TrafficOption { return func(t *trafficSettings) { t.Options = true } }

// Reordered sends the fragments of each large UDP datagram in another order. See [Sizes].
func Reordered() TrafficOption { return func(t *trafficSettings) { t.Reordered = true } }

// HalfClose starts only new TCP connections, whose clients close their sending side before the backend answers.
func HalfClose() TrafficOption {
	return func(t *trafficSettings) { t.HalfClose, t.modes = true, []timeline.Mode{timeline.New} }
}

// Ending starts only new TCP connections, which end in the given way after their answer. The other end must see that.
func Ending(ending timeline.Ending) TrafficOption {
	return func(t *trafficSettings) { t.Ending, t.modes = ending, []timeline.Mode{timeline.New} }
}

// ServerFirst starts only flows that keep a socket and read from it. After [Traffic.Pause], their backends speak first.
func ServerFirst() TrafficOption {
	return func(t *trafficSettings) {
		t.ServerFirst, t.modes = true, []timeline.Mode{timeline.Held, timeline.Unconnected}
	}
}

// Bulk starts only held TCP connections, each of which first transfers so many bytes in each direction.
func Bulk(bytes int) TrafficOption {
	return func(t *trafficSettings) { t.Bulk, t.modes = bytes, []timeline.Mode{timeline.Held} }
}

// Strays starts only held TCP connections, whose two ends also send repeated, late and out-of-window segments.
func Strays() TrafficOption {
	const severalOfEachKind = 24
	return func(t *trafficSettings) {
		t.Strays, t.Sample, t.modes = true, severalOfEachKind, []timeline.Mode{timeline.Held}
	}
}

// Sample makes each flow send so many probes in each new state. A few thousand new connections show how evenly they are spread.
func Sample(probes int) TrafficOption { return func(t *trafficSettings) { t.Sample = probes } }

// Hold starts traffic that runs until the end. For each port and family that is
// a flow of new connections and several held ones: connections for TCP and
// SCTP, and connected, unconnected and one-way sockets for UDP.
// Pods that were just declared come up first, unless this is within Together.
func (s *Script) Hold(from Host, to Destination, options ...TrafficOption) *Traffic {
	settings := trafficSettings{modes: []timeline.Mode{timeline.New, timeline.Held, timeline.Unconnected, timeline.OneWay}}
	front := to.frontend()
	if front.base.Via == timeline.HealthCheck {
		settings.modes = []timeline.Mode{timeline.New}
	}
	for _, o := range options {
		o(&settings)
	}
	var flows []timeline.Flow
	for _, family := range front.families {
		used := map[timeline.Protocol]uint16{}
		for _, port := range front.ports {
			f := settings.Flow
			f.From, f.To = from.Name(), front.base
			f.To.Family, f.To.Protocol, f.To.Port = family, port.protocol, port.number
			to := f.To.String()
			if f.HTTP, f.ServerName = port.request, port.serverName; f.HTTP != nil {
				to += " " + f.HTTP.String()
			} else if f.ServerName != "" {
				to += " " + f.ServerName
			}
			for _, f.Mode = range settings.modes {
				for range settings.flowsOf(f) {
					f.Name = s.unique(fmt.Sprintf("%s>%s %s#", f.From, to, f.Mode))
					if settings.SourcePort != 0 {
						f.SourcePort = settings.SourcePort + used[port.protocol]
						used[port.protocol]++
					}
					flows = append(flows, f)
				}
			}
		}
	}
	traffic := &Traffic{s: s}
	for _, f := range flows {
		traffic.names = append(traffic.names, f.Name)
	}
	s.startPodsFirst()
	switch start := (timeline.Action{StartFlows: flows}); {
	case len(flows) == 0:
		s.mistake("Hold starts no flow: none of its modes suits its ports")
	case s.holding:
		s.extend(&Step{s: s, index: len(s.t.Steps) - 1}, []timeline.Action{start})
	default:
		s.step("start traffic", start)
		s.holding = s.together == nil
	}
	return traffic
}

// startPodsFirst lets new pods come up before traffic starts, as a kubelet makes a sandbox before it starts a container.
// Within Together, they send from their first instant.
func (s *Script) startPodsFirst() {
	isPod := func(a timeline.Action) bool { return a.AddPod != nil }
	switch {
	case s.together != nil || len(s.t.Steps) == 0 || !slices.ContainsFunc(s.queued, isPod):
	case s.holding && len(s.t.Steps) == 1:
		s.t.Setup, s.queued = append(s.t.Setup, s.queued...), nil
	default:
		s.step("add pods")
	}
}

// flowsOf returns how many flows like f to start. By default a port gets six
// that keep a socket, so that a change of backend cannot hide behind luck.
func (t trafficSettings) flowsOf(f timeline.Flow) int {
	udp := f.To.Protocol == timeline.UDP
	switch {
	case !udp && !slices.Contains([]timeline.Mode{timeline.Held, timeline.New}, f.Mode):
		return 0
	case f.Fresh():
		return 1
	case f.HTTP != nil: // each request is routed anew
		return cmp.Or(t.count, 1)
	case udp:
		return cmp.Or(t.count, 2)
	}
	return cmp.Or(t.count, 6)
}

// And returns the flows of both.
func (t *Traffic) And(other *Traffic) *Traffic {
	return &Traffic{s: t.s, names: slices.Concat(t.names, other.names)}
}

// Flows returns the flows' names, by which a [Check] finds them in the history.
func (t *Traffic) Flows() []string { return slices.Clone(t.names) }

// Stop ends the flows and closes their sockets.
func (t *Traffic) Stop() *Step {
	return t.s.step("stop traffic", timeline.Action{StopFlows: t.names})
}

// Pause makes the flows fall silent, with their sockets open.
func (t *Traffic) Pause() *Step {
	return t.s.step("let traffic fall silent", timeline.Action{PauseFlows: t.names})
}

// Resume makes paused flows speak again.
func (t *Traffic) Resume() *Step {
	return t.s.step("let traffic speak again", timeline.Action{ResumeFlows: t.names})
}
