package checks_test

import (
	"encoding/json"
	"net/netip"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Policies for the scene's pods, each of which has its name as the label "name".
const (
	shutAll      = `{}`
	shutT1       = `{podSelector: {matchLabels: {name: t1}}}`
	fromClient   = `{ingress: [{from: [{podSelector: {matchLabels: {name: client}}}]}]}`
	clientToT1   = `{podSelector: {matchLabels: {name: client}}, policyTypes: [Egress], egress: [{to: [{podSelector: {matchLabels: {name: t1}}}]}]}`
	badPolicy    = `{ingress: [{ports: [{port: 0}]}]}`
	policyObject = "policy.throughline.test/v1"
)

func (s *scene) object(version, kind, name, spec string) {
	body, err := yaml.YAMLToJSON([]byte(spec))
	if err != nil {
		s.t.Fatal(err)
	}
	s.store(version, kind, name, map[string]any{"metadata": map[string]string{"name": name, "namespace": timeline.Namespace}, "spec": json.RawMessage(body)})
}

func labels(pod, name string) func(*scene) {
	return func(s *scene) {
		for _, h := range s.h.Hosts {
			if h.Name == pod {
				s.store("v1", "Pod", pod, s.book.Pod(timeline.Pod{Name: pod, Node: h.Node, Labels: map[string]string{"name": name}}))
			}
		}
	}
}

func applies(spec string) func(*scene) {
	return func(s *scene) { s.object("networking.k8s.io/v1", "NetworkPolicy", "p", spec) }
}

// under is a story in a cluster that enforces a policy from the start.
func under(spec string, then ...func(*scene)) func(*scene) {
	return func(s *scene) {
		s.h.Timeline.Controllers = []timeline.Controller{timeline.PolicyController}
		for _, pod := range []string{"client", "t1", "t2", "u1", "u2"} {
			labels(pod, pod)(s)
		}
		applies(spec)(s)
		for _, next := range then {
			next(s)
		}
	}
}

func opens(from string, via timeline.Exposure, protocol timeline.Protocol, mode timeline.Mode) func(*scene) {
	return func(s *scene) { s.open(from, via, protocol, mode) }
}

func direct(from, to string) func(*scene) {
	return func(s *scene) {
		s.open(from, timeline.ClusterIP, tcp, fresh)
		f := &s.h.Flows[0]
		f.To.Via, f.To.Service, f.To.Pod, f.Addr = timeline.Direct, "", to, netip.AddrPortFrom(s.addr(to), 53)
	}
}

func TestPolicyOnTraffic(t *testing.T) {
	const open = `{ingress: [{}]}`
	service, heldTCP, heldUDP := opens("client", timeline.ClusterIP, tcp, fresh), opens("client", timeline.ClusterIP, tcp, kept), opens("client", timeline.ClusterIP, udp, kept)
	nodePort := opens("outside", timeline.NodePort, tcp, fresh)
	answerLost := func(s *scene) {
		p := s.send("t1")
		p.Outcome = history.Lost
		applies(open)(s)
		p.Done = s.tick()
	}
	tell(t,
		story{"denied and lost", "", under(shutAll, direct("client", "t2"), sends("lost", "refused"))},
		story{"denied and delivered", "isolation", under(shutAll, direct("client", "t2"), sends("lost", "t2"))},
		story{"delivered, and allowed only while its answer is awaited", "isolation", under(shutAll, direct("client", "t1"), answerLost)},
		story{"allowed and lost", "availability", under(fromClient, direct("client", "t2"), sends("t2", "lost"))},
		story{"no pod can block its node", "availability", under(shutAll, direct("a", "t1"), sends("lost"))},
		story{"but it can block another", "isolation", under(shutAll, direct("b", "t1"), sends("t1"))},
		story{"no pod can block itself", "", under(shutAll, opens("t1", timeline.ClusterIP, tcp, fresh), sends("t1", "lost"))},
		story{"one backend is shut", "", under(shutT1, service, sends("t2", "lost"))},
		story{"and reached", "isolation", under(shutT1, service, sends("t2", "t1"))},
		story{"egress goes by the backend", "isolation", under(clientToT1, service, sends("t1", "t2"))},
		story{"a change that is pending", "", under(fromClient, service, labels("client", "other"), sends("t1", "lost", "t2"))},
		story{"and then in effect", "isolation", under(fromClient, service, labels("client", "other"), settles, sends("t1"))},
		story{"a gap between two versions that deny", "isolation", under(shutAll, direct("client", "t1"), applies(shutT1), sends("t1"))},
		story{"a gap between two that allow", "continuity", under(open, heldTCP, sends("t1"), applies(fromClient), sends("lost"))},
		story{"an open flow goes on", "isolation", under(open, heldTCP, sends("t1"), applies(shutAll), settles, sends("t1"))},
		story{"which a target may let it", "", under(open, lacks(timeline.FeaturePolicyRevoke), heldUDP, sends("u1"), applies(shutAll), settles, sends("u1"))},
		story{"an open flow is cut", "", under(open, heldTCP, sends("t1"), applies(shutAll), settles, sends("lost"))},
		story{"datagrams that moved to a hidden backend", "", under(`{podSelector: {matchLabels: {name: u2}}}`, heldUDP, sends("u1"),
			lists(udp, "u2"), sends("lost"), settles, lists(udp, "u1", "u2"), settles, sends("lost"))},
		story{"and that stay on it as it terminates and is allowed", "", under(`{podSelector: {matchLabels: {name: u2}}}`, heldUDP, sends("lost"),
			func(s *scene) {
				s.list(udp, append(ready("u1"), timeline.Endpoint{Pod: "u2", State: timeline.Terminating})...)
			}, applies(open), settles, sends("u2"))},
		story{"denied datagrams get through after some were lost", "isolation", under(shutAll, lacks(timeline.FeaturePolicyRevoke), heldUDP, sends("lost", "u1"))},
		story{"a client that passes for the backend's node", "isolation", under(shutAll, nodePort, sends("t1"))},
		story{"which a target may let it", "", under(shutAll, lacks(timeline.FeaturePolicyClient), nodePort, sends("t1"))},
		story{"a client that passes for another node", "", under(`{ingress: [{from: [{ipBlock: {cidr: 198.19.0.1/32}}]}]}`, nodePort, sends("t2", "lost"))},
		story{"a malformed policy that isolates", "availability", under(badPolicy, service, sends("lost"))},
		story{"a malformed edit that opens", "isolation", under(shutAll, service, rests, applies(badPolicy), settles, sends("t1"))},
		story{"after a version that the controller may have missed", "", under(shutAll, service, applies(badPolicy), settles, sends("t1"))},
	)
}

// rests ends the present step with a policy canary that got through, and begins another.
func rests(s *scene) {
	backend, start := netip.AddrPortFrom(s.addr("t1"), 1), s.tick()
	s.h.Flows = append(s.h.Flows, history.Flow{Canary: true, Probes: []history.Probe{
		{Sent: start, Done: start, Outcome: history.Answered, Arrivals: []history.Arrival{{Backend: backend}}},
	}})
	s.h.Canaries = append(s.h.Canaries, history.Canary{Node: "a", Flow: len(s.h.Flows) - 1, Backend: backend, Start: start, End: start, Policy: true})
	s.h.Steps[len(s.h.Steps)-1].End = s.tick()
	s.h.Flows[0].Start = history.Never - 1 // the stories of steps are not about its traffic
	s.step()
}

func TestPolicyControllersWrites(t *testing.T) {
	writes := func(kind, name, spec string) func(*scene) {
		return func(s *scene) { s.object(policyObject, kind, name, spec) }
	}
	deletes := func(version, kind, name string) func(*scene) {
		return func(s *scene) {
			ref := timeline.ObjectRef{APIVersion: version, Kind: kind, Namespace: timeline.Namespace, Name: name}
			s.h.Objects = append(s.h.Objects, history.Object{ObjectRef: ref, At: s.tick(), Deleted: true})
		}
	}
	shared := writes("SharedPolicy", "np-1", `{ingress: {rules: [{peers: set-1}]}, users: [{namespace: default, name: p}]}`)
	set, deleted := writes("AddressSet", "set-1", `{members: []}`), deletes("networking.k8s.io/v1", "NetworkPolicy", "p")
	then := func(steps ...func(*scene)) func(*scene) {
		return under(fromClient, append([]func(*scene){opens("client", timeline.ClusterIP, tcp, fresh), set, shared, rests}, append(steps, rests)...)...)
	}
	tell(t,
		story{"nothing", "", then()},
		story{"a set for no reason", "economy", then(set)},
		story{"a set after churn", "", then(labels("client", "other"), set)},
		story{"a set a step after churn", "economy", then(labels("client", "other"), rests, set)},
		story{"rules after churn", "economy", then(labels("client", "other"), shared)},
		story{"a deletion for no reason", "economy", then(deletes(policyObject, "SharedPolicy", "np-1"), shared)},
		story{"all goes with its policy", "", then(deleted, deletes(policyObject, "SharedPolicy", "np-1"), deletes(policyObject, "AddressSet", "set-1"))},
		story{"the rules are left", "economy", then(deleted)},
		story{"with no user", "economy", then(deleted, writes("SharedPolicy", "np-1", `{ingress: {rules: [{peers: set-1}]}}`))},
		story{"the set is left", "economy", then(deleted, deletes(policyObject, "SharedPolicy", "np-1"))},
		story{"a policy is listed twice", "economy", then(applies(shutAll), writes("SharedPolicy", "np-2", `{users: [{namespace: default, name: p}]}`))},
		story{"a malformed policy is reported", "", then(applies(badPolicy), writes("SharedPolicy", "complete", `{rejected: [{namespace: default, name: p}]}`))},
		story{"or not", "convergence", then(applies(badPolicy))},
		story{"the canary does not get through", "convergence", then(func(s *scene) { s.h.Flows[1].Probes[0].Outcome = history.Lost })},
	)
}
