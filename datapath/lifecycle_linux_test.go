package datapath_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/topology/network"
)

// held is connections, with the backend that each must keep.
type held map[*connection]string

func (c *cluster) hold(from *network.Host, services ...service) held {
	h := held{}
	for _, s := range services {
		for i := range 12 {
			conn := must(c.dial(from, protocols[i%2], s.ingress(i/2%2)))
			h[conn] = must(conn.ask(1)).backend
		}
	}
	return h
}

func (h held) verify() error {
	for conn, want := range h {
		if got, err := conn.ask(1); err != nil || got.backend != want {
			return errors.Join(fmt.Errorf("%s to %s was on %s, and got %v", conn.LocalAddr().Network(), conn.RemoteAddr(), want, got), err)
		}
	}
	return nil
}

// through keeps verifying the flows, and opening new connections to addr, until a change is over.
func (h held) through(change func(), c *cluster, from *network.Host, addr netip.AddrPort) error {
	var over atomic.Bool
	defer over.Store(true)
	failed := make(chan error, 1)
	go func() {
		var err error
		for last := false; !last && err == nil; time.Sleep(time.Millisecond) {
			last = over.Load()
			_, err = c.probe(from, "tcp", addr, 1)
			err = errors.Join(err, h.verify())
		}
		failed <- err
	}()
	change()
	over.Store(true)
	return <-failed
}

func (n *node) addPods(prefix string) (pods []backend) {
	for i := range 2 {
		pods = append(pods, n.addPod(fmt.Sprint(prefix, i), network.PodOptions{}))
	}
	return pods
}

// eachHook runs a test with what the kernel offers, and with clsact. Only a node's first agent needs the flag.
func eachHook(t *testing.T, test func(t *testing.T, hookFlag string)) {
	t.Parallel()
	for _, flag := range []string{"--clsact=false", "--clsact=true"} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			test(t, flag)
		})
	}
}

func TestFlowsSurviveEveryGenerationAndBack(t *testing.T) { eachHook(t, surviveEveryGenerationAndBack) }

func surviveEveryGenerationAndBack(t *testing.T, hookFlag string) {
	c := newCluster(t)
	a, b := c.addNode("a"), c.addNode("b")
	outside, pods := must(c.net.AddOutside(a.Host)), b.addPods("tcp")
	plain := c.publish("plain", 0, pods)
	a.start("--generation=v1", hookFlag)
	flows := c.hold(outside, plain)

	during := func(args ...string) {
		t.Helper()
		if err := flows.through(func() { a.start(args...) }, c, outside, plain.on(a.Addrs[0])); err != nil {
			t.Fatalf("changing to %v: %v", args, err)
		}
	}

	during("--generation=v2")
	split := service{"split", 1}
	c.putBackends(split, "tcp", pods...)
	c.putBackends(split, "udp", b.addPods("udp")...)
	c.putService(split)
	a.awaitOutput("services", "default/split", frontendsPerService)
	a.awaitOutput("services", "backends=none", 0)
	a.awaitOutput("services", "/ANY", frontendsPerService/2)
	for conn, backend := range c.hold(outside, split) {
		flows[conn] = backend
		if !strings.HasPrefix(backend, conn.LocalAddr().Network()) {
			t.Errorf("%s reached %s", conn.LocalAddr().Network(), backend)
		}
	}

	during("--generation=v3")
	a.awaitOutput("services", "/ANY", 0)
	if advice := a.run("prepare-downgrade"); !strings.HasPrefix(advice, "default/split ") || strings.Count(advice, "\n") != 1 {
		t.Errorf("prepare-downgrade said %q", advice)
	}
	during("--generation=v2")
	during("--generation=v2", "--bpf-lb-proto-diff=false")
	a.awaitOutput("services", "/ANY", frontendsPerService)
	during("--generation=v3")
	during("--generation=v1")
	a.awaitOutput("services", "/ANY", frontendsPerService)
}

func TestAnAgentMayBeKilledAnywhereInItsStart(t *testing.T) { eachHook(t, killAnywhereInTheStart) }

func killAnywhereInTheStart(t *testing.T, hookFlag string) {
	c := newCluster(t)
	a := c.addNode("a")
	pods, outside := a.addPods("pod"), must(c.net.AddOutside(a.Host))
	var last service
	for i := range 30 {
		last = c.publish(fmt.Sprint("web", i), i, pods)
	}
	began := time.Now()
	a.start(hookFlag)
	// The kills are spread over as long as a start takes here. Wherever they land, nothing may break.
	const kills = 15
	span, before := time.Since(began), a.run("services")
	check(t, c.hold(outside, last).through(func() {
		for i := range kills {
			a.launch(fmt.Sprint("--generation=v", 1+i%3))
			time.Sleep(span * time.Duration(i+1) / kills)
		}
		a.start()
	}, c, outside, last.ingress(0)))
	if after := a.run("services"); after != before {
		t.Errorf("the services went from\n%s\nto\n%s", before, after)
	}
	// Each Service has one set of backends for each family.
	a.awaitOutput("usage", fmt.Sprintf("backends %d\n", 30*2*len(pods)), 1)
}

func TestTrafficFlowsWithNoAgentAndNothingIsPrunedBeforeAFullSync(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a := c.addNode("a")
	pods := a.addPods("pod")
	kept, deleted := c.publish("kept", 0, pods), c.publish("deleted", 1, pods)
	a.start()
	a.kill()

	late := a.addPod("late", network.PodOptions{})
	flows := c.hold(late.Host, kept)
	check(t, c.api.Delete("v1", "Service", "default", deleted.name))
	a.gate.Hold("endpointslices")
	a.launch()
	a.awaitStatus(healthAddress, "/healthz", http.StatusServiceUnavailable)
	a.awaitOutput("services", "default/deleted", frontendsPerService)
	check(t, flows.verify())

	a.gate.Release("endpointslices")
	a.awaitStatus(healthAddress, "/healthz", http.StatusOK)
	a.awaitOutput("services", "default/deleted", 0)
	check(t, flows.verify())

	a.gate.SetDown(true)
	c.putBackends(kept, "udp", late)
	check(t, flows.verify())
	a.gate.SetDown(false)
	a.awaitOutput("services", "backends="+late.Addrs[0].String(), 3)
}

func TestAFullMapIsReportedAndRecovers(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a := c.addNode("a")
	pods := a.addPods("pod")
	const room = 2
	first := c.publish("first", 0, pods)
	a.start(fmt.Sprint("--max-services=", frontendsPerService), fmt.Sprint("--max-flows=", room))
	second := c.publish("second", 1, pods)
	logged := func(text string) {
		t.Helper()
		await(t, text, func() error {
			if !strings.Contains(a.log.String(), text) {
				return errors.New("not in the log")
			}
			return nil
		})
	}
	logged("the services map is full")
	a.awaitOutput("metrics", `throughline_map_full_total{map="services"} 0`, 0)
	check(t, c.api.Delete("v1", "Service", "default", first.name))
	a.awaitOutput("services", "default/second", frontendsPerService)

	// Flows that are in use push the direct ones out, and then leave no room.
	live := held{}
	for range room {
		conn := must(c.dial(a.Host, "udp", second.clusterIP(0)))
		must(conn.ask(1))
		live[conn] = must(conn.ask(1)).backend
	}
	await(t, "the agent to call itself unhealthy", func() error {
		must(must(c.dial(a.Host, "udp", second.clusterIP(0))).Write([]byte("\n")))
		if status, body, err := a.get(a.Host, healthAddress, "/healthz"); err != nil || status != http.StatusServiceUnavailable {
			return errors.Join(err, errors.New(body))
		}
		return nil
	})
	logged("the flows map is full")
	a.awaitStatus(healthAddress, "/livez", http.StatusOK)
	a.awaitOutput("metrics", `throughline_map_full_total{map="flows"} 0`, 0)
	check(t, live.verify())
	if flows := a.run("flows"); strings.Count(flows, "-> "+second.clusterIP(0).String()) != room {
		t.Errorf("the flows are:\n%s", flows)
	}
	a.awaitOutput("usage", fmt.Sprintf("flows %d\n", room), 1)
}

func TestOneAgentOwnsTheStateAndCleanupRemovesIt(t *testing.T) { eachHook(t, ownAndCleanUp) }

func ownAndCleanUp(t *testing.T, hookFlag string) {
	c := newCluster(t)
	a := c.addNode("a")
	s := c.publish("web", 0, a.addPods("pod"))
	refused := func(want string, args ...string) {
		t.Helper()
		if out, err := a.try(args...); err == nil || !strings.Contains(out, want) {
			t.Errorf("agent %v: want %q, got %v: %s", args, want, err, out)
		}
	}
	refused("no agent has pinned its state", "services")
	refused(`no device "absent"`, "--device=absent")
	refused("not on a BPF file system", "--bpffs="+t.TempDir())
	a.start("--device=", hookFlag)
	check(t, a.launcher.Do(func() error {
		filters, err := netlink.FilterList(must(netlink.LinkByName(network.Device)), netlink.HANDLE_MIN_INGRESS)
		if hookFlag == "--clsact=true" && len(filters) != 1 {
			t.Errorf("the uplink has the filters %v", filters)
		}
		return err
	}))
	refused("an agent is running")
	refused("an agent is running", "cleanup")
	check(t, errors.Join(a.agent.Process.Signal(syscall.SIGTERM), a.agent.Wait()))
	must(c.probe(a.Host, "tcp", s.on(a.Addrs[0]), 1))
	a.run("cleanup")
	if got, err := c.probe(a.Host, "tcp", s.on(a.Addrs[0]), 1); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("after cleanup: got %v, %v", got, err)
	}
	refused("no agent has pinned its state", "usage")
}

func TestProgramsThatTheKernelRefusesEndTheAgent(t *testing.T) {
	n := newCluster(t).addNode("a")
	// Without these, the launcher's children can make maps, but load no tc program.
	check(t, n.launcher.Do(func() error {
		return errors.Join(unix.Prctl(unix.PR_CAPBSET_DROP, unix.CAP_NET_ADMIN, 0, 0, 0), unix.Prctl(unix.PR_CAPBSET_DROP, unix.CAP_SYS_ADMIN, 0, 0, 0))
	}))
	for _, maps := range []string{"new", "pinned"} {
		if out, err := n.try(); err == nil || !strings.Contains(out, "load the v3 programs, which need CAP_BPF") {
			t.Errorf("over %s maps, the agent ended with %v: %s", maps, err, out)
		}
	}
}
