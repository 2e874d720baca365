package neg_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/throughline/throughline/controlplane/cloudapi"
	"github.com/throughline/throughline/controlplane/neg"
	"github.com/throughline/throughline/controlplane/subset"
	"github.com/throughline/throughline/sim/cloud"
)

// fataler is a *testing.T or a *rapid.T.
type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

// world drives a Syncer against the simulated cloud, in virtual time.
type world struct {
	t       fataler
	options neg.Options
	now     time.Duration
	cloud   *cloud.Cloud
	syncer  *neg.Syncer
	objects map[string]metav1.Object
	due     map[string]time.Duration
	// events are the cloud's, and errors the syncer's.
	events []cloud.Event
	errors []error
	// onTick, if set, runs whenever time has passed, before the cloud moves on.
	onTick  func()
	onEvent func(cloud.Event)
}

var strategies = []subset.Strategy{subset.GKE{}, subset.Steady{}}

func newWorld(t fataler, strategy subset.Strategy, adjust ...func(*neg.Options)) *world {
	w := &world{t: t, options: neg.Defaults(), objects: map[string]metav1.Object{}, onEvent: func(cloud.Event) {}}
	w.options.Strategy, w.options.ClusterID = strategy, "cluster"
	for _, f := range adjust {
		f(&w.options)
	}
	w.cloud = cloud.New(cloud.Options{
		Now:     func() time.Duration { return w.now },
		Observe: func(e cloud.Event) { w.events = append(w.events, e); w.onEvent(e) },
	})
	w.cloud.Set(cloud.Conditions{Latency: time.Second, Jitter: 2 * time.Second})
	w.restart()
	return w
}

// restart replaces the syncer with one that remembers nothing.
func (w *world) restart() {
	w.syncer, w.due = neg.New(w.cloud, w.options), map[string]time.Duration{}
	for _, key := range slices.Sorted(maps.Keys(w.objects)) {
		w.queue(w.syncer.Observe(w.objects[key], false))
	}
	w.resync()
}

func (w *world) resync() {
	names, err := w.syncer.Resync(context.Background())
	w.queue(names)
	if err != nil {
		w.errors = append(w.errors, err)
	}
}

func (w *world) queue(names []string) {
	for _, name := range names {
		w.due[name] = w.now
	}
}

func keyOf(o metav1.Object) string { return fmt.Sprintf("%T/%s/%s", o, o.GetNamespace(), o.GetName()) }

func (w *world) put(objects ...metav1.Object) {
	for _, o := range objects {
		w.objects[keyOf(o)] = o
		w.queue(w.syncer.Observe(o, false))
	}
}

func (w *world) remove(objects ...metav1.Object) {
	for _, o := range objects {
		delete(w.objects, keyOf(o))
		w.queue(w.syncer.Observe(o, true))
	}
}

// run lets time pass, and reports whether it stopped early with nothing left to do.
func (w *world) run(span time.Duration) (idle bool) {
	const tick = 500 * time.Millisecond
	for end := w.now + span; w.now < end; w.now += tick {
		if w.onTick != nil {
			w.onTick()
		}
		_, pending := w.cloud.Advance(w.now)
		if !pending && len(w.due) == 0 {
			return true
		}
		for _, name := range slices.Sorted(maps.Keys(w.due)) {
			if w.due[name] > w.now {
				continue
			}
			again, err := w.syncer.Sync(context.Background(), name)
			if err != nil {
				w.errors = append(w.errors, err)
			}
			w.due[name] = w.now + again
			if again == 0 {
				delete(w.due, name)
			}
		}
	}
	return false
}

// settle runs until nothing is left to do, and returns the cloud's events since the last call.
func (w *world) settle() []cloud.Event {
	w.t.Helper()
	if !w.run(3 * time.Hour) {
		w.t.Fatalf("still busy after three hours: %v", w.due)
	}
	events := w.events
	w.events = nil
	return events
}

func (w *world) balancers() []string {
	w.t.Helper()
	names, err := w.cloud.List(context.Background())
	if err != nil {
		w.t.Fatalf("%v", err)
	}
	return names
}

// only returns the one balancer that there should be.
func (w *world) only() cloudapi.Balancer {
	w.t.Helper()
	names := w.balancers()
	if len(names) != 1 {
		w.t.Fatalf("the balancers are %v, want one", names)
	}
	return w.cloud.Peek(names[0])
}

func (w *world) members() []string {
	w.t.Helper()
	return membersOf(w.only())
}

func membersOf(b cloudapi.Balancer) []string {
	var nodes []string
	for _, g := range b.Groups {
		for _, e := range g.Endpoints {
			nodes = append(nodes, e.Node)
		}
	}
	slices.Sort(nodes)
	return nodes
}

// started lists the nodes that the events began to attach or detach.
func started(events []cloud.Event, verb cloudapi.Verb) []string {
	var nodes []string
	for _, e := range events {
		for _, endpoint := range e.Endpoints {
			if !e.Done && e.Verb == verb {
				nodes = append(nodes, endpoint.Node)
			}
		}
	}
	slices.Sort(nodes)
	return nodes
}

// node makes the Node "<zone>-<number>", in zone a to p.
func node(zone string, number int) *corev1.Node {
	name := fmt.Sprintf("%s-%04d", zone, number)
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{}},
		Spec:       corev1.NodeSpec{ProviderID: "gce://project/" + zone + "/" + name, PodCIDR: "198.19.0.0/24"},
		Status: corev1.NodeStatus{
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			Addresses:  []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: fmt.Sprintf("198.18.%d.%d", int(zone[0]-'a')<<4|number>>8, number&255)}},
		},
	}
}

// nodes makes zones a, b and so on, of the sizes given.
func nodes(sizes ...int) []metav1.Object {
	var all []metav1.Object
	for z, size := range sizes {
		for i := range size {
			all = append(all, node(string(rune('a'+z)), i))
		}
	}
	return all
}

func namesOf(objects []metav1.Object) []string {
	names := make([]string, len(objects))
	for i, o := range objects {
		names[i] = o.GetName()
	}
	return names
}

// change puts an edited copy of a Node.
func (w *world) change(name string, edit func(*corev1.Node)) {
	n := w.objects["*v1.Node//"+name].(*corev1.Node).DeepCopy()
	edit(n)
	w.put(n)
}

func drain(n *corev1.Node) { n.Labels["operation.gke.io/type"] = "drain" }

// kind is "internal" or "external", then "Cluster" or "Local".
type kind string

const (
	internalCluster kind = "internal Cluster"
	internalLocal   kind = "internal Local"
	externalCluster kind = "external Cluster"
	externalLocal   kind = "external Local"
)

func service(name string, k kind) *corev1.Service {
	scheme, policy, _ := strings.Cut(string(k), " ")
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, Annotations: map[string]string{"networking.gke.io/load-balancer-type": scheme}},
		Spec: corev1.ServiceSpec{
			Type: corev1.ServiceTypeLoadBalancer, ExternalTrafficPolicy: corev1.ServiceExternalTrafficPolicy(policy),
			Ports: []corev1.ServicePort{{Protocol: corev1.ProtocolTCP, Port: 80}},
		},
	}
}

// slice has one pod of the Service on each host.
func slice(owner string, hosts ...string) *discoveryv1.EndpointSlice {
	s := &discoveryv1.EndpointSlice{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: owner, Labels: map[string]string{discoveryv1.LabelServiceName: owner}}}
	for _, host := range hosts {
		s.Endpoints = append(s.Endpoints, discoveryv1.Endpoint{
			Addresses: []string{"198.19.0.1"}, NodeName: &host, TargetRef: &corev1.ObjectReference{Kind: "Pod", Name: "on-" + host},
		})
	}
	return s
}

// settled returns a world at rest with the Service "web", which has a pod on each host.
func settled(t fataler, s subset.Strategy, k kind, all []metav1.Object, hosts ...string) *world {
	t.Helper()
	w := newWorld(t, s)
	w.put(all...)
	w.put(service("web", k), slice("web", hosts...))
	w.settle()
	return w
}
