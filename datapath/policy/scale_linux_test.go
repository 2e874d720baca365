package policy

import (
	"fmt"
	"net/netip"
	"testing"

	corev1 "k8s.io/api/core/v1"

	controller "github.com/throughline/throughline/controlplane/policy"
	"github.com/throughline/throughline/controlplane/policy/policytest"
)

const (
	fleetNamespaces = 10
	// localPods run on the node under test. They belong to the first 50 apps.
	localPods = 100
)

// fleet is a cluster of apps with two pods each. An app's policy lets in the next app of its namespace. All
// selectors also ask for a label that every pod has, and every third looks in every namespace.
type fleet struct {
	*rig
	planner *controller.Planner
	moves   int
}

func fleetPod(i, app int) *corev1.Pod {
	pod := policytest.Pod(i, fmt.Sprint("team-", i/2%fleetNamespaces), map[string]string{"all": "yes", "app": fmt.Sprint(app)})
	pod.Status.PodIPs = []corev1.PodIP{{IP: netip.AddrFrom4([4]byte{198, 19, byte(i >> 8), byte(i)}).String()}}
	pod.Spec.NodeName = map[bool]string{true: "a", false: "b"}[i < localPods]
	return pod
}

func newFleet(t testing.TB, pods, policies int) *fleet {
	k, err := loadKernels(CompactLimits())
	f := &fleet{rig: rigOn(t, k, err)}
	t.Cleanup(func() { _, _ = k.Close(), k.proxy.Close() })
	clear(f.routes)
	for i := range pods {
		pod := fleetPod(i, i/2)
		f.api.Put(pod)
		if i < localPods {
			f.routes[netip.MustParseAddr(pod.Status.PodIPs[0].IP)] = firstDevice + i
		}
	}
	for app := range policies {
		f.api.Put(policytest.Policy(fmt.Sprint("team-", app%fleetNamespaces), fmt.Sprint("app-", app), fmt.Sprintf(
			`{podSelector: {matchLabels: {all: "yes", app: "%d"}}, ingress: [{ports: [{port: 80}], from: [{podSelector: {matchLabels: {all: "yes", app: "%d"}}%s}]}]}`,
			app, app+fleetNamespaces, map[bool]string{true: ", namespaceSelector: {}"}[app%3 == 0])))
	}
	f.restartBoth()
	if objects := len(f.api.List("SharedPolicy")); objects != policies+1 || len(f.files) != localPods/2 {
		t.Fatalf("there are %d objects and %d files", objects, len(f.files))
	}
	return f
}

// restartBoth returns the writes to the API, to maps and to files.
func (f *fleet) restartBoth() int {
	f.controller.Stop()
	f.planner = controller.New(quiet)
	f.controller = f.api.Start(f.planner)
	f.restart()
	f.api.Writes, f.writes = nil, 0
	f.settle()
	return len(f.api.Writes) + f.writes - 2*localPods // each side of each device gets the new agent's program
}

// work counts what the controller and the agent have done.
type work struct{ selectors, apiWrites, nodeWrites int }

// movePod moves one of the node's pods to another app, or back.
func (f *fleet) movePod() work {
	examined := f.planner.Examined() + f.agent.Examined()
	f.api.Writes, f.writes = nil, 0
	f.moves++
	f.api.Put(fleetPod(40, 20+fleetNamespaces*(f.moves%2)))
	f.settle()
	return work{f.planner.Examined() + f.agent.Examined() - examined, len(f.api.Writes), f.writes}
}

func TestWorkPerPodChangeDoesNotGrowWithUnrelatedPolicies(t *testing.T) {
	few, many := newFleet(t, 1000, 50).movePod(), newFleet(t, 1000, 500).movePod()
	if few != many || few.apiWrites == 0 || few.nodeWrites == 0 {
		t.Errorf("with 50 policies it took %+v, and with 500 %+v", few, many)
	}
}

func BenchmarkUnchangedRestart(b *testing.B) {
	f, writes := newFleet(b, 10000, 5000), 0
	for b.Loop() {
		writes += f.restartBoth()
	}
	b.ReportMetric(float64(writes)/float64(b.N), "writes/op")
	if writes != 0 {
		b.Errorf("%d restarts made %d writes", b.N, writes)
	}
}

func BenchmarkPodChange(b *testing.B) {
	for _, policies := range []int{50, 5000} {
		b.Run(fmt.Sprint(policies, "-policies"), func(b *testing.B) {
			f, sum := newFleet(b, 10000, policies), work{}
			b.ReportAllocs()
			for b.Loop() {
				w := f.movePod()
				sum = work{sum.selectors + w.selectors, sum.apiWrites + w.apiWrites, sum.nodeWrites + w.nodeWrites}
			}
			for unit, n := range map[string]int{"selectors/op": sum.selectors, "api-writes/op": sum.apiWrites, "node-writes/op": sum.nodeWrites} {
				b.ReportMetric(float64(n)/float64(b.N), unit)
			}
		})
	}
}
