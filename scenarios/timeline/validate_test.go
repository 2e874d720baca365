package timeline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v\nwant one with %s", err, part)
	}
}

// with returns a sound timeline, with the actions as its second step.
func with(actions ...Action) *Timeline {
	t := &Timeline{
		Version: Version, Name: "service/test", Nodes: []string{"a", "b"}, Outside: []Outside{{Name: "far", Via: "a"}},
		Setup: []Action{pod(Pod{Name: "client"}), pod(Pod{Name: "backend", Node: "b"}), service(nil), slice(nil)},
		Steps: []Step{{Text: "start", Do: []Action{flow(func(f *Flow) { f.Name = "first" })}}},
	}
	if len(actions) > 0 {
		t.Steps = append(t.Steps, Step{Text: "test", Source: "my/test.go:7", Do: actions})
	}
	return t
}

func edited[T any](v T, edit func(*T)) *T {
	if edit != nil {
		edit(&v)
	}
	return &v
}

func pod(p Pod) Action {
	p.Name, p.Node = cmp.Or(p.Name, "extra"), cmp.Or(p.Node, "a")
	return Action{AddPod: &p}
}

func service(edit func(*Service)) Action {
	return Action{PutService: edited(Service{Name: "web", Type: ClusterIP, Families: []Family{IPv4}, Ports: []Port{{Protocol: TCP, Port: 80}}}, edit)}
}

func heir(name, of string) Action {
	return service(func(s *Service) { s.Name, s.AddressOf = name, of })
}

func slice(edit func(*Slice)) Action {
	return Action{PutSlice: edited(Slice{
		Name: "web.1", Service: "web", Family: IPv4, Ports: []Port{{Protocol: TCP, Port: 8080}}, Endpoints: []Endpoint{{Pod: "backend", State: Ready}},
	}, edit)}
}

func flow(edit func(*Flow)) Action {
	to := Destination{Via: ClusterIP, Service: "web", Family: IPv4, Protocol: TCP, Port: 80}
	return Action{StartFlows: []Flow{*edited(Flow{Name: "second", From: "client", To: to, Mode: Held}, edit)}}
}

func stop(node string) Action { return Action{Stop: &Stop{Node: node}} }

func sliceEvents(names ...string) *Events {
	return &Events{Node: "a", Resource: "endpointslices", Names: names}
}

func inspection(in Inspect) Action {
	in.Name, in.Node, in.Query = cmp.Or(in.Name, "look"), "a", "usage"
	return Action{Inspect: &in}
}

func numbered[T any](n int, item func(name string) T) []T {
	items := make([]T, n)
	for i := range items {
		items[i] = item(fmt.Sprint("n", i))
	}
	return items
}

func TestMistakesOutsideTheSteps(t *testing.T) {
	for _, test := range []struct {
		want string
		edit func(*Timeline)
	}{
		{"version 0 is not 1", func(t *Timeline) { t.Version = 0 }},
		{`name "test" is not GROUP/name`, func(t *Timeline) { t.Name = "test" }},
		{`name "service/../x" is not GROUP/name`, func(t *Timeline) { t.Name = "service/../x" }},
		{"a deadline of -1s is negative", func(t *Timeline) { t.Deadline = Duration(-time.Second) }},
		{"0 nodes: a scenario has 1 to 250", func(t *Timeline) { t.Nodes = nil }},
		{"251 nodes", func(t *Timeline) { t.Nodes = make([]string, 251) }},
		{"251 outside hosts", func(t *Timeline) { t.Outside = make([]Outside, 251) }},
		{`feature "magic" is not one of`, func(t *Timeline) { t.Requires = []Feature{"magic"} }},
		{`node name "B" must be`, func(t *Timeline) { t.Nodes[1] = "B" }},
		{`the name "a" is already taken by a node`, func(t *Timeline) { t.Nodes[1] = "a" }},
		{`the name "b" is already taken by a node`, func(t *Timeline) { t.Outside[0].Name = "b" }},
		{`outside host far: there is no node named "z"`, func(t *Timeline) { t.Outside[0].Via = "z" }},
		{"setup: only pods and API objects", func(t *Timeline) { t.Setup = append(t.Setup, stop("a")) }},
		{`setup: pod client: there is no node named "z"`, func(t *Timeline) { t.Setup[0].AddPod.Node = "z" }},
		{"step 1 (start): it does nothing", func(t *Timeline) { t.Steps[0].Do = nil }},
		{"no traffic", func(t *Timeline) { t.Steps = nil }},
	} {
		wantError(t, edited(*with(), test.edit).Validate(), test.want)
	}
}

type stepMistake struct {
	want    string
	actions []Action
}

func mistake(want string, actions ...Action) stepMistake { return stepMistake{want, actions} }

func checkMistakes(t *testing.T, mistakes ...stepMistake) {
	t.Helper()
	for _, m := range mistakes {
		err := with(m.actions...).Validate()
		wantError(t, err, m.want)
		if err != nil {
			wantError(t, err, "my/test.go:7: step 2 (test): ")
		}
	}
}

func TestMistakesInPods(t *testing.T) {
	kill := Action{KillPod: "backend"}
	hostPort := func(h HostPort) Action { return pod(Pod{HostPorts: []HostPort{h}}) }
	checkMistakes(t,
		mistake(`there is no node named "client"`, pod(Pod{Node: "client"})),
		mistake(`pod name "9" must be`, pod(Pod{Name: "9"})),
		mistake(`names that start with "throughline-" are the testbed's`, pod(Pod{Name: ReservedPrefix + "x"})),
		mistake(`the name "backend" is already taken by a pod`, kill, pod(Pod{Name: "backend"})),
		mistake("an MTU of 1279 is not between 1280 and 1500", pod(Pod{MTU: 1279})),
		mistake("an MTU of 1501", pod(Pod{MTU: 1501})),
		mistake("on the host network it has no MTU", pod(Pod{HostNetwork: true, MTU: 1400})),
		mistake(`"client" must be a killed pod of node a`, pod(Pod{AddressOf: "client"})),
		mistake(`"backend" must be a killed pod of node a`, kill, pod(Pod{AddressOf: "backend"})),
		mistake("whose address is free", kill, pod(Pod{Name: "x", Node: "b", AddressOf: "backend"}), pod(Pod{Node: "b", AddressOf: "backend"})),
		mistake("host port: port 0 is not a port", hostPort(HostPort{Protocol: TCP, Port: 80})),
		mistake(`host port: node address "any"`, hostPort(HostPort{Protocol: TCP, Port: 80, TargetPort: 80, Address: "any"})),
		mistake(`host port: family "v6"`, hostPort(HostPort{Protocol: TCP, Port: 80, TargetPort: 80, Family: "v6"})),
		mistake(`there is no pod named "a"`, Action{ClosePod: "a"}),
		mistake("pod backend is already deleted", Action{DeletePod: "backend"}, Action{DeletePod: "backend"}),
		mistake("pod backend no longer exists", kill, kill),
		mistake("client still sends: stop its flows first", Action{KillPod: "client"}),
	)
}

func TestMistakesInObjects(t *testing.T) {
	remove := Action{DeleteService: "web"}
	ports := func(ports ...Port) Action { return service(func(s *Service) { s.Ports = ports }) }
	families := func(f ...Family) Action { return service(func(s *Service) { s.Families = f }) }
	affinity := func(d time.Duration) Action { return service(func(s *Service) { s.Affinity = Duration(d) }) }
	checkMistakes(t,
		mistake(`Service name "a.b" must be`, service(func(s *Service) { s.Name = "a.b" })),
		mistake(`type "ExternalIP" is not one of`, service(func(s *Service) { s.Type = ExternalIP })),
		mistake("it needs a port", ports()),
		mistake("port 0 is not a port", ports(Port{Protocol: TCP})),
		mistake(`protocol "tcp" is not one of`, ports(Port{Protocol: "tcp", Port: 80})),
		mistake(`two ports are named "x"`, ports(Port{Name: "x", Protocol: TCP, Port: 80}, Port{Name: "x", Protocol: UDP, Port: 80})),
		mistake("it has port 80/TCP twice", ports(Port{Name: "x", Protocol: TCP, Port: 80}, Port{Name: "y", Protocol: TCP, Port: 80})),
		mistake("each of several ports needs a name", ports(Port{Name: "x", Protocol: TCP, Port: 80}, Port{Protocol: UDP, Port: 80})),
		mistake(`port name "HTTP" must be`, ports(Port{Name: "HTTP", Protocol: TCP, Port: 80})),
		mistake(`family "4" is not one of`, families("4")),
		mistake("it needs one family, or two that differ", families()),
		mistake("it needs one family, or two that differ", families(IPv4, IPv4)),
		mistake("its first family cannot change", families(IPv6, IPv4)),
		mistake("an affinity timeout of 1.5s", affinity(1500*time.Millisecond)),
		mistake("an affinity timeout of 25h", affinity(25*time.Hour)),
		mistake("an affinity timeout of -1s", affinity(-time.Second)),
		mistake(`its label "a b"`, service(func(s *Service) { s.Labels = map[string]string{"a b": "c"} })),
		mistake("an external traffic policy needs", service(func(s *Service) { s.ExternalLocal = true })),
		mistake("source ranges need the type LoadBalancer", service(func(s *Service) { s.SourceRanges = []string{"far"} })),
		mistake(`the unknown host "near"`, service(func(s *Service) { s.Type, s.SourceRanges = LoadBalancer, []string{"near"} })),
		mistake(`a deleted Service, which "web" is not`, heir("api", "web")),
		mistake("its address is in use by the Service api", remove, heir("api", "web"), heir("www", "web")),
		mistake("its address is in use by the Service api", remove, heir("api", "web"), service(nil)),
		mistake(`there is no Service named "web" to delete`, remove, remove),

		mistake("it needs a name", slice(func(s *Slice) { s.Name = "" })),
		mistake("slice Web/1: its name must be", slice(func(s *Slice) { s.Name = "Web/1" })),
		mistake(`Service name "" must be`, slice(func(s *Slice) { s.Service = "" })),
		mistake(`family "" is not one of`, slice(func(s *Slice) { s.Family = "" })),
		mistake("its family cannot change", slice(func(s *Slice) { s.Family = IPv6 })),
		mistake("1001 endpoints: a slice has at most 1000", slice(func(s *Slice) { s.Endpoints = slices.Repeat(s.Endpoints, 1001) })),
		mistake(`there is no pod named "far"`, slice(func(s *Slice) { s.Endpoints[0].Pod = "far" })),
		mistake(`state "" is not one of`, slice(func(s *Slice) { s.Endpoints[0].State = "" })),
		mistake(`there is no slice named "web.1" to delete`, Action{DeleteSlice: "web.1"}, Action{DeleteSlice: "web.1"}),

		mistake("the object to apply: ", Action{Apply: []byte("[]")}),
		mistake("an object needs an apiVersion, a kind and a name", Action{Apply: []byte(`{"apiVersion": "v1", "kind": "Pod", "name": "x"}`)}),
		mistake("an object needs an apiVersion, a kind and a name", Action{Delete: &ObjectRef{Kind: "Pod", Name: "x"}}),
	)
}

func TestMistakesInFlows(t *testing.T) {
	via := func(e Exposure) Action { return flow(func(f *Flow) { f.To.Via, f.To.Node, f.Mode = e, "a", New }) }
	balancer := service(func(s *Service) { s.Type, s.ExternalLocal = LoadBalancer, true })
	checkMistakes(t,
		mistake("every flow needs a name of its own", flow(func(f *Flow) { f.Name = "" })),
		mistake("every flow needs a name of its own", Action{StopFlows: []string{"first"}}, flow(func(f *Flow) { f.Name = "first" })),
		mistake(`there is no pod, node or outside host named "x"`, flow(func(f *Flow) { f.From = "x" })),
		mistake(`mode "fast" is not one of`, flow(func(f *Flow) { f.Mode = "fast" })),
		mistake("mode one-way is for UDP", flow(func(f *Flow) { f.Mode = OneWay })),
		mistake("only IPv4 UDP can do without a checksum", flow(func(f *Flow) { f.NoChecksum = true })),
		mistake("SCTP flows take no options", flow(func(f *Flow) { f.To.Protocol, f.Options = SCTP, true })),
		mistake("a health check opens new TCP connections", balancer, flow(func(f *Flow) { f.To.Via, f.To.Node = HealthCheck, "a" })),
		mistake("a ClusterIP is not promised to hosts outside", flow(func(f *Flow) { f.From = "far" })),
		mistake("only node a can reach its own loopback", flow(func(f *Flow) { f.To.Via, f.To.Node, f.To.Address = OnHost, "a", Loopback })),
		mistake("send from the node", pod(Pod{HostNetwork: true}), flow(func(f *Flow) { f.From = "extra" })),
		mistake("malformed packets are sent from pods", flow(func(f *Flow) { f.From, f.Mode, f.To.Protocol = "a", Malformed, UDP })),
		mistake("a size of 47 is not between 48 and 60000", flow(func(f *Flow) { f.Sizes = []int{MinSize, MinSize - 1} })),
		mistake("a size of 60001", flow(func(f *Flow) { f.Sizes = []int{MaxSize, MaxSize + 1} })),
		mistake(`exposure "Ingress" is not one of`, via("Ingress")),
		mistake(`family "" is not one of`, flow(func(f *Flow) { f.To.Family = "" })),
		mistake(`node address "third" is not one of`, flow(func(f *Flow) { f.To.Address = "third" })),
		mistake("port 0 is not a port", flow(func(f *Flow) { f.To.Port = 0 })),
		mistake(`there is no node named ""`, flow(func(f *Flow) { f.To.Via = NodePort })),
		mistake("IPv6 loopback", flow(func(f *Flow) { f.To.Address, f.To.Family = Loopback, IPv6 })),
		mistake(`there is no Service named "api"`, flow(func(f *Flow) { f.To.Service = "api" })),
		mistake("the Service web has no IPv6 address", flow(func(f *Flow) { f.To.Family = IPv6 })),
		mistake("has no node port for port 80", via(NodePort)),
		mistake("has no node port for port 81", balancer, flow(func(f *Flow) { f.To.Via, f.To.Node, f.To.Port = NodePort, "a", 81 })),
		mistake("is not a LoadBalancer", via(LoadBalancer)),
		mistake("has no external IP", via(ExternalIP)),
		mistake("has no health check", via(HealthCheck)),
		mistake(`there is no running flow named "first"`, Action{StopFlows: []string{"first", "first"}}),
		mistake("the list of flows is empty", Action{StartFlows: []Flow{}}),
		mistake("the list of flows is empty", Action{StopFlows: []string{}}),
	)
}

func TestMistakesOnNodes(t *testing.T) {
	hold := Action{HoldEvents: sliceEvents()}
	checkMistakes(t,
		mistake("exactly one field, not 0", Action{}),
		mistake("exactly one field, not 2", Action{Wait: 1, KillPod: "backend"}),
		mistake("a wait of -1ns", Action{Wait: -1}),
		mistake("a wait of 25h", Action{Wait: Duration(25 * time.Hour)}),
		mistake(`there is no node named "far"`, stop("far")),
		mistake("the target on node a is already stopped", stop("a"), stop("a")),
		mistake("the target on node a is already running", Action{Start: &Start{Node: "a"}}),
		mistake(`the build "native:v1" can only be named`, stop("a"), Action{Start: &Start{Node: "a", Build: "native:v1"}}),
		mistake("node a is already in touch with its API", Action{Outage: &Switch{Node: "a"}}),
		mistake("node a is already connected", Action{Partition: &Switch{Node: "a"}}),
		mistake("client still sends", Action{RemoveNode: "a"}),
		mistake("node b no longer exists", Action{RemoveNode: "b"}, stop("b")),
		mistake("pod backend no longer exists", Action{RemoveNode: "b"}, Action{ClosePod: "backend"}),
		mistake("events need a resource", Action{Relist: &Events{Node: "a"}}),
		mistake("endpointslices are already held on node a", hold, hold),
		mistake("endpointslices are not held on node a", Action{ReleaseEvents: sliceEvents()}),
		mistake("an inspection needs a query", Action{Inspect: &Inspect{Name: "look", Node: "a"}}),
		mistake("a name of its own", inspection(Inspect{}), inspection(Inspect{})),
		mistake(`there is no earlier inspection named "look"`, inspection(Inspect{SameAs: "look"})),
		mistake("missing closing )", inspection(Inspect{Matches: "("})),
		mistake("missing closing ]", inspection(Inspect{Lacks: "["})),
		mistake(`promise "speed" is not one of`, inspection(Inspect{Promise: "speed"})),
	)
	pinned := with(stop("a"), Action{Start: &Start{Node: "a", Build: To}})
	pinned.Build = "native:v1"
	wantError(t, pinned.Validate(), "a scenario that pins its builds must name each one")
}

func TestANodeMustEndInTouch(t *testing.T) {
	for _, actions := range [][]Action{
		{stop("a")},
		{{Outage: &Switch{Node: "a", On: true}}},
		{{HoldEvents: sliceEvents()}, {ReleaseEvents: sliceEvents("default/x")}},
		{{HoldEvents: sliceEvents("default/x", "default/y")}, {ReleaseEvents: sliceEvents("default/x")}},
	} {
		wantError(t, with(actions...).Validate(), "node a ends with its target stopped or its events held")
	}
}

func TestMistakesInWaivers(t *testing.T) {
	flows := []string{"first"}
	for want, w := range map[string]Waiver{
		"a waiver must name its flows":     {Must: true},
		`the unknown flow "x"`:             {Flows: []string{"x"}, Must: true},
		`a "must" waiver takes no promise`: {Flows: flows, Must: true, Promise: Continuity},
		"separation cannot be waived":      {Flows: flows, Promise: Separation, Unless: FeatureTCPDrain},
		`promise "" is not one of`:         {Flows: flows, Unless: FeatureTCPDrain},
		`feature "" is not one of`:         {Flows: flows, Promise: Continuity},
	} {
		timeline := with()
		timeline.Steps[0].Waivers = []Waiver{w}
		wantError(t, timeline.Validate(), want)
	}
}

func TestWhatLooksWrongButIsAllowed(t *testing.T) {
	remove := Action{DeleteService: "web"}
	for name, actions := range map[string][]Action{
		"a port that is not declared":         {flow(func(f *Flow) { f.To.Protocol, f.To.Port = UDP, 81 })},
		"traffic to a deleted Service":        {remove, flow(nil)},
		"a killed pod in a slice":             {{KillPod: "backend"}, slice(nil)},
		"a slice without its Service":         {slice(func(s *Slice) { s.Service = "api" })},
		"two slice ports on one number":       {slice(func(s *Slice) { s.Ports = []Port{{Name: "x", Protocol: TCP, Port: 80}, {Protocol: TCP, Port: 80}} })},
		"a slice made again in IPv6":          {{DeleteSlice: "web.1"}, slice(func(s *Slice) { s.Family = IPv6 })},
		"a Service made again in IPv6":        {remove, service(func(s *Service) { s.Families = []Family{IPv6} })},
		"an address that is handed on":        {remove, heir("api", "web"), heir("api", "web"), {DeleteService: "api"}, heir("www", "api")},
		"an address that is handed back":      {remove, heir("api", "web"), {DeleteService: "api"}, service(nil)},
		"killing a client that has stopped":   {{StopFlows: []string{"first"}}, {KillPod: "client"}},
		"removing a node that is stopped":     {stop("b"), {RemoveNode: "b"}},
		"a relist that ends a hold":           {{HoldEvents: sliceEvents("default/x")}, {Relist: sliceEvents()}},
		"a hold released object by object":    {{HoldEvents: sliceEvents("default/x", "default/y")}, {ReleaseEvents: sliceEvents("default/y")}, {ReleaseEvents: sliceEvents("default/x")}},
		"traffic to a Service that is raw":    {{Apply: []byte(`{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "api"}}`)}, flow(func(f *Flow) { f.To.Service = "api" })},
		"as many pods as a node has room for": numbered(maxPods-1, func(name string) Action { return pod(Pod{Name: name}) }),
	} {
		if err := with(actions...).Validate(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	checkMistakes(t, mistake("node a has room for 250 pods", numbered(maxPods, func(name string) Action { return pod(Pod{Name: name}) })...))
}
