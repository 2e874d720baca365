package simulated

import (
	"net/http"
	"net/netip"

	"github.com/throughline/throughline/conformance/internal/objects"
	"github.com/throughline/throughline/conformance/internal/provider"
	"github.com/throughline/throughline/conformance/internal/traffic"
	"github.com/throughline/throughline/conformance/internal/traffic/frames"
	"github.com/throughline/throughline/datapath/balancer"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim"
	"github.com/throughline/throughline/sim/wire"
)

// instance is one of the cloud's balancers, with the host from which it checks its members.
type instance struct {
	*balancer.Balancer
	*environment
	host     *wire.Host
	monitors map[balancer.Check]*monitor
	// round tells the monitors that are still wanted.
	round int
}

// follow starts and stops monitors to match the balancer's members. A new member is checked at once.
func (in *instance) follow() {
	in.round++
	for _, check := range in.Checks() {
		m := in.monitors[check]
		if m == nil {
			m = &monitor{instance: in, check: check}
			m.timer, in.monitors[check] = in.clock.Timer(m.next), m
			m.timer.Set(0)
		}
		m.round = in.round
	}
	for check, m := range in.monitors {
		if m.round != in.round {
			delete(in.monitors, check)
		}
	}
}

// monitor checks one member, with real packets.
type monitor struct {
	instance *instance
	check    balancer.Check
	round    int
	timer    *sim.Timer
	// stream is that of the check under way.
	stream   *wire.Stream
	failures int
}

// next begins a check, or gives up on the one under way.
func (m *monitor) next() {
	if m.stream != nil {
		m.conclude(false)
		return
	}
	from, family := m.instance.host, timeline.IPv4
	if m.check.Addr.Is6() {
		family = timeline.IPv6
	}
	m.stream = &wire.Stream{
		Protocol: wire.TCP, Remote: netip.AddrPortFrom(m.check.Addr, m.check.Port),
		Local: netip.AddrPortFrom(from.Addrs[objects.FamilyIndex(family)], from.NextPort()),
	}
	from.Dial(m.stream, m)
	m.timer.Set(frames.Timeout)
}

func (m *monitor) conclude(passed bool) {
	m.stream.Reset()
	m.timer.Stop()
	in := m.instance
	m.stream = nil
	if in.monitors[m.check] != m {
		return
	}
	m.failures++
	if passed {
		m.failures = 0
	}
	if passed || m.failures >= balancer.DefaultFailures {
		in.fail(in.SetHealth(m.check.Service, m.check.MAC, passed))
	}
	m.timer.Set(provider.HealthInterval)
}

func (m *monitor) Opened() {
	if m.check.Path == "" {
		m.conclude(true)
	} else {
		m.stream.Write([]byte(traffic.HealthRequest))
	}
}

func (m *monitor) Received(answer []byte) {
	status, _ := traffic.StatusOf(answer)
	m.conclude(status == http.StatusOK)
}

func (m *monitor) Ended() { m.conclude(false) }
