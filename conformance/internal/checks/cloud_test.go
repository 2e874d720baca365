package checks_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/checks"
	"github.com/throughline/throughline/scenarios/timeline"
)

type cloudCase struct {
	name, want string
	play       func(*cloudScene)
}

func runCloudCases(t *testing.T, cases []cloudCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			scene := newCloudScene(t)
			c.play(scene)
			scene.expect(c.want)
		})
	}
}

// held plays a held flow that is on a3 and p1 when the event comes, and whose next probe meets the result by way of the node.
func held(protocol timeline.Protocol, event func(*cloudScene), node, result string) func(*cloudScene) {
	return func(c *cloudScene) {
		send := c.flow(protocol, timeline.Held, "a3")
		event(c)
		send(node, result)
	}
}

func opened(event func(*cloudScene), node, result string) func(*cloudScene) {
	return func(c *cloudScene) {
		send := c.flow(timeline.TCP, timeline.New, "a3")
		event(c)
		send(node, result)
	}
}

func TestAFlowThroughTheBalancerBreaksOnlyForACause(t *testing.T) {
	const tcp, udp = timeline.TCP, timeline.UDP
	nothing := func(*cloudScene) {}
	detached := func(c *cloudScene) { c.replace("a3"); c.settle() }
	almostDrained := func(c *cloudScene) { c.replace("a3"); c.now += sceneDrain - time.Second }
	drained := func(c *cloudScene) { c.replace("a3"); c.now += sceneDrain }
	longDrained := func(c *cloudScene) { drained(c); c.settle() }
	otherDrained := func(c *cloudScene) { c.replace("a2"); c.now += sceneDrain }
	failing := func(c *cloudScene) { c.partition("a3") }
	failed := func(c *cloudScene) { c.partition("a3"); c.settle() }
	otherFailing := func(c *cloudScene) { c.partition("a2") }
	backendFailing := func(c *cloudScene) { c.partition("a1") }
	local := func(c *cloudScene) { c.service.ExternalLocal = true; c.putService(); c.settle() }
	runCloudCases(t, []cloudCase{
		{"a connection stays", "", held(tcp, nothing, "a3", "p1")},
		{"a connection is moved", "continuity: moved the flow from a3", held(tcp, nothing, "a1", "reset")},
		{"a connection is reset on its node", "continuity: was reset", held(tcp, nothing, "a3", "reset")},
		{"a connection lasts through the drain", "", held(tcp, detached, "a3", "p1")},
		{"a connection is moved within the drain", "continuity: moved the flow from a3", held(tcp, almostDrained, "a1", "reset")},
		{"a connection is found broken within the drain", "continuity: was reset", held(tcp, almostDrained, "", "reset")},
		{"a connection is moved after the drain", "", held(tcp, drained, "a1", "reset")},
		{"a connection is found broken after the drain", "", held(tcp, drained, "", "reset")},
		{"a connection outlasts the drain", "convergence: whose drain has run out", held(tcp, longDrained, "a3", "p1")},
		{"a connection is moved for another node's drain", "continuity: moved the flow from a3", held(tcp, otherDrained, "a1", "reset")},
		{"a connection is lost with its node", "", held(tcp, failed, "a3", "lost")},
		{"a connection is lost with its backend", "", held(tcp, backendFailing, "a3", "lost")},
		{"a connection is lost with another node", "continuity: was lost", held(tcp, otherFailing, "a3", "lost")},

		{"datagrams are moved", "continuity: moved the flow from a3", held(udp, nothing, "a1", "p1")},
		{"datagrams change backend on their node", "continuity: moved from p1", held(udp, nothing, "a3", "p2")},
		{"datagrams leave a detached node", "", held(udp, detached, "a1", "p2")},
		{"datagrams stay on a detached node", "convergence: whose drain has run out", held(udp, detached, "a3", "p1")},
		{"datagrams are lost on their new node", "availability: was lost", held(udp, detached, "a1", "lost")},
		{"datagrams leave a failing node", "", held(udp, failing, "a1", "p2")},
		{"datagrams stay on a failed node", "convergence: cannot pass its health check", held(udp, failed, "a3", "lost")},
		{"datagrams leave for another node's failure", "continuity: moved the flow from a3", held(udp, otherFailing, "a1", "p1")},
		{"datagrams leave a node without pods", "", held(udp, local, "a2", "p2")},
		{"datagrams go nowhere", "availability: sent it to no node", held(udp, nothing, "", "lost")},
		{"datagrams return to a node that remembers them", "", func(c *cloudScene) {
			send := c.flow(udp, timeline.Held, "a2")
			c.replace("a2")
			send("a1", "p1")
			local(c)
			c.putNode(timeline.NodeState{Name: "a2"})
			c.do(history.Attach, "a2")
			c.partition("a1")
			c.h.Faults[0].End = c.tick()
			send("a2", "p1")
		}},

		{"a new connection goes to no member", "membership: a4, which is no member", opened(nothing, "a4", "p1")},
		{"a new connection goes to a draining node", "membership: a3, which is no member", opened(detached, "a3", "p1")},
		{"a new connection goes nowhere", "availability: sent it to no node", opened(nothing, "", "lost")},
		{"a new connection is lost before the health check fails", "", opened(failing, "a3", "lost")},
		{"a new connection is lost after it", "convergence: cannot pass its health check", opened(failed, "a3", "lost")},
		{"a new connection is lost on a sound node", "availability: was lost", opened(failing, "a1", "lost")},
		{"a new connection goes to a node without pods", "convergence: cannot pass its health check", opened(local, "a3", "lost")},
		{"a new connection leaves its node under Local", "convergence: should no longer get any", opened(local, "a1", "p2")},
	})
}

func TestEconomyOfTheController(t *testing.T) {
	const attach, detach, needless = history.Attach, history.Detach, "economy: neither the limit nor an even spread forces"
	runCloudCases(t, []cloudCase{
		{"a draining member is replaced", "", func(c *cloudScene) { c.replace("a1") }},
		{"a healthy member is swapped out", needless, func(c *cloudScene) { c.do(detach, "a1"); c.do(attach, "a4") }},
		{"a newcomer is swapped in", needless, func(c *cloudScene) { c.join("a5"); c.do(attach, "a5"); c.do(detach, "a1") }},
		{"a NotReady member is evicted", needless, func(c *cloudScene) {
			c.putNode(timeline.NodeState{Name: "a1", NotReady: true})
			c.do(detach, "a1")
		}},
		{"a zone that grows takes its share", "", func(c *cloudScene) {
			c.join("b1", "b2")
			c.do(attach, "b1", "b2")
			c.do(attach, "a4")
			c.settle()
			c.join("b3")
			c.do(detach, "a1")
			c.do(attach, "b3")
		}},
		{"a replacement goes to the wrong zone", needless, func(c *cloudScene) {
			c.join("b1", "b2", "b3", "b4")
			c.do(attach, "b1", "b2", "b3")
			c.h.Processes = append(c.h.Processes, history.Process{Node: history.CloudHost, Start: c.tick(), End: history.Never})
			c.drain("b1")
			c.do(detach, "b1")
			c.do(attach, "a4")
		}},
		{"an operation in flight is repeated", "economy: done or under way", func(c *cloudScene) {
			c.drain("a1")
			c.begin(detach, "a1")
			c.begin(detach, "a1")
		}},
		{"an operation that failed is repeated", "", func(c *cloudScene) {
			c.drain("a1")
			op := c.begin(detach, "a1")
			op.End, op.Error = c.tick(), "internal error"
			c.do(detach, "a1")
		}},
		{"a node that is ruled out is attached", "membership: though it was no candidate", func(c *cloudScene) { c.do(attach, "a9") }},
		{"a move that nobody asked for", "economy: which was turned off", func(c *cloudScene) { c.do(detach, "a1").Rebalance = true }},
		{"all members go before any comes", "availability: left without members", func(c *cloudScene) {
			c.drain("a1", "a2", "a3")
			c.do(detach, "a1", "a2", "a3")
			c.do(attach, "a4")
		}},
		{"all candidates go", "", func(c *cloudScene) { c.drain("a1", "a2", "a3", "a4"); c.do(detach, "a1", "a2", "a3") }},
	})
}

func TestAMissedDeadlineOfTheCloudIsExplained(t *testing.T) {
	missed := func(event func(*cloudScene)) func(*cloudScene) {
		return func(c *cloudScene) { event(c); c.h.Cloud.Missed = append(c.h.Cloud.Missed, c.tick()) }
	}
	runCloudCases(t, []cloudCase{
		{"stale member", "convergence: a1, which is no candidate", missed(func(c *cloudScene) { c.drain("a1") })},
		{"too few", "convergence: 2 members, where it should have 3", missed(func(c *cloudScene) { c.drain("a1"); c.do(history.Detach, "a1") })},
		{"pending", "convergence: still under way", missed(func(c *cloudScene) { c.drain("a1"); c.begin(history.Detach, "a1") })},
		{"uneven", "convergence: spread unevenly", missed(func(c *cloudScene) {
			c.join("b1", "b2")
			c.do(history.Attach, "b1", "b2")
			c.do(history.Attach, "a4")
			c.join("b3")
		})},
		{"stale frontend", "convergence: checks health on port", missed(func(c *cloudScene) { c.service.ExternalLocal = true; c.putService() })},
		{"left over", "convergence: its balancer is left", missed(func(c *cloudScene) { c.service.Type = timeline.NodePort; c.putService() })},
		{"wrongly healthy", "convergence: a3 passes the health check", missed(func(c *cloudScene) { c.partition("a3") })},
		{"idle controller", "convergence: had not looked", missed(func(*cloudScene) {})},
	})
}

func TestGKEsNeedlessEvictionsAreReportedAndMovesAreCountedApart(t *testing.T) {
	c := newCloudScene(t)
	c.h.Cloud.Strategy, c.h.Timeline.Cloud.Rebalance = "gke", 1
	tcp, udp := c.flow(timeline.TCP, timeline.Held, "a3"), c.flow(timeline.UDP, timeline.Held, "a3")
	c.do(history.Attach, "a4")
	c.do(history.Detach, "a3")
	c.now += sceneDrain
	tcp("a1", "reset")
	udp("a1", "p1")
	udp("a1", "p1")
	c.do(history.Detach, "a2").Rebalance = true
	c.do(history.Attach, "a3").Rebalance = true
	figures := c.expect("")
	for name, want := range map[string]float64{
		"evictions": 1, "evictions that the changes forced": 0, "moves to rebalance": 1, "held TCP connections broken": 1,
		"held UDP flows moved or cut": 1, "new connections failed": 0, "load of the busiest node": 1, "mean load of a node": 0.75,
	} {
		if got, found := figures[name]; !found || got != want {
			t.Errorf("%s: %v, want %v", name, got, want)
		}
	}
}

func TestAProbeOfUnknownEntryProvesNothing(t *testing.T) {
	c := newCloudScene(t)
	c.flow(timeline.TCP, timeline.New, "")
	if doubts := checks.Judge(c.h).Doubts; !slices.ContainsFunc(doubts, func(d string) bool { return strings.Contains(d, "not recorded") }) {
		t.Errorf("the doubts are %q", doubts)
	}
}
