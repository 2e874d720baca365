package members

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/oracle"
	"github.com/throughline/throughline/conformance/internal/rules"
	"github.com/throughline/throughline/conformance/internal/rules/status"
	"github.com/throughline/throughline/scenarios/timeline"
)

// WrongStatus implements status.Subject.
func (m *Model) WrongStatus(t history.Time) *rules.Finding {
	if !m.H.Timeline.Runs(timeline.MembersController) {
		return nil
	}
	return m.status.At(m.Record, t, func(t history.Time) *rules.Finding {
		for _, s := range m.objects.Present(t) {
			if finding := m.wrongShards(s, t); finding != nil {
				return finding
			}
		}
		if why := status.Orphan(m.Slices, m.objects, Kind, t); why != "" {
			return &rules.Finding{Rule: shardsAreFew, Text: why}
		}
		return nil
	})
}

// shardZero names the one shard that a NetworkService always has.
func shardZero(service string) string { return service + ".shard-0" }

// wrongShards says why a NetworkService's shards and status are not what it asks for, or is nil.
func (m *Model) wrongShards(s *networkService, t history.Time) *rules.Finding {
	fault := func(rule *rules.Rule, format string, args ...any) *rules.Finding {
		return &rules.Finding{Rule: rule, Text: "the NetworkService " + s.Name + " " + fmt.Sprintf(format, args...)}
	}
	want, addresses := map[string]int{}, s.addresses()
	for _, member := range s.Spec.Members {
		if addr, has := addresses[member.Name]; has {
			want[describeEndpoint(addr.String(), member.Location, oracle.ValueOr(member.Ready, true))]++
		}
	}
	var shards []*discoveryv1.EndpointSlice
	for _, slice := range m.Slices.Present(t) {
		if owner, owned := status.ControlledBy(slice, "NetworkService"); owned && owner == s.Name && slice.Namespace == s.Namespace {
			shards = append(shards, slice)
		}
	}
	for _, shard := range shards {
		if len(shard.Endpoints) > shardCapacity {
			return fault(shardsListMembers, "has %d members in the shard %s", len(shard.Endpoints), shard.Name)
		}
		for _, e := range shard.Endpoints {
			text := describeEndpoint(strings.Join(e.Addresses, ","), oracle.ValueOr(e.Zone, ""), oracle.ValueOr(e.Conditions.Ready, true))
			want[text]--
			if want[text] < 0 {
				return fault(shardsListMembers, "lists %s in the shard %s, which is no member or is listed twice", text, shard.Name)
			}
		}
	}
	for _, text := range slices.Sorted(maps.Keys(want)) {
		if want[text] > 0 {
			return fault(everyMemberIsListed, "has the member %s in no shard", text)
		}
	}
	zero := m.Slices.At(s.Namespace+"/"+shardZero(s.Name), t)
	switch count := max((len(addresses)+shardCapacity-1)/shardCapacity, 1); {
	case zero == nil:
		return fault(statusIsTrue, "has no shard zero")
	case len(shards) != count:
		return fault(shardsAreFew, "has %d shards for %d members", len(shards), len(addresses))
	}
	// The gravest failure is the one to be told.
	reason := "Programmed"
	switch {
	case !slices.Contains(shards, zero):
		reason = "Conflict"
	case slices.ContainsFunc(s.Spec.Ports, func(p memberPort) bool { return p.AppProtocol == "https" }):
		reason = "BackendTLSUnsupported"
	case len(addresses) < len(s.Spec.Members):
		reason = "MembersUnaddressable"
	}
	if why := status.UnmetCondition(s.Status.Conditions, s.Generation, "Programmed", reason == "Programmed", reason); why != "" {
		return fault(statusIsTrue, "%s", why)
	}
	return nil
}

func describeEndpoint(address, location string, ready bool) string {
	return fmt.Sprintf("%s (location %q, ready %t)", address, location, ready)
}

// keptFamily reports whether one NetworkService existed throughout the span, and never had addresses that count of another family.
func (m *Model) keptFamily(namespace, name string, family timeline.Family, span oracle.Span) bool {
	return !slices.ContainsFunc(oracle.SpecsOf(&oracle.Window{Span: span}, m.objects, namespace, name), func(s *networkService) bool {
		return s == nil || slices.ContainsFunc(slices.Collect(maps.Values(s.addresses())), func(a netip.Addr) bool { return a.Is6() != (family == timeline.IPv6) })
	})
}
