package scenarios_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
)

func asJSON(v any) string {
	var text strings.Builder
	enc := json.NewEncoder(&text)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		panic(err)
	}
	return strings.TrimSpace(text.String())
}

func TestChangesOfPodsRewriteOnlyTheirSlice(t *testing.T) {
	written := write(t, func(s *scenarios.Script) {
		c := declare(s)
		c.web.Edit(scenarios.UDP(80).To(s.Pods("other", 1)))
		s.Hold(c.client, c.web)
		first := c.pods.Pod(0)
		c.pods.Grow(1, scenarios.On(c.b))
		c.pods.Set(timeline.Terminating, c.pods.All(c.b)...)
		c.pods.Remove(first)
		c.pods.Set(timeline.Ready, first)
		c.pods.Replace()
		c.pods.Listen(9000)
		s.ClosePod(first)
		s.DeletePod(first)
	})
	const slice = "slice web.p.ipv4 [{tcp-80 TCP 8080}] "
	wantSteps(t, written.Steps[1:],
		"add 1 to p => pod p-3@b; "+slice+"[{p-1 ready} {p-2 ready} {p-3 ready}]",
		"list p-2, p-3 as terminating => "+slice+"[{p-1 ready} {p-2 terminating} {p-3 terminating}]",
		"remove p-1 from p => "+slice+"[{p-2 terminating} {p-3 terminating}]",
		"list p-1 as ready => "+slice+"[{p-2 terminating} {p-3 terminating} {p-1 ready}]",
		"replace every pod of p => pod p-4@b; pod p-5@a; pod p-6@b; "+slice+"[{p-4 ready} {p-5 ready} {p-6 ready}]",
		"move p to port 9000 => slice web.p.ipv4 [{tcp-80 TCP 9000}] [{p-4 ready} {p-5 ready} {p-6 ready}]",
		"close the ports of p-1 => closePod:p-1",
		"delete p-1 => deletePod:p-1")
}

func TestAServiceIsWrittenBeforeItsSlices(t *testing.T) {
	written := write(t, func(s *scenarios.Script) {
		c := start(s)
		c.web.Edit(scenarios.SCTP(81).Named("signal").Target(82).To(s.Pods("q", 1)))
		c.web.Drop(scenarios.TCP(80))
		c.web.Orphan()
		c.web.Create(scenarios.IPFamilies(timeline.IPv6))
		c.web.Delete()
		s.Service("heir", scenarios.AddressOf(c.web), scenarios.UDP(53).To(s.Pods("r", 1, scenarios.Listening(1053))))
		s.Apply(map[string]any{"apiVersion": "v1", "kind": "Secret", "metadata": map[string]string{"name": "x"}})
		s.Delete(timeline.ObjectRef{APIVersion: "v1", Kind: "Secret", Name: "x"})
	})
	wantSteps(t, written.Steps[1:],
		"give web 81/SCTP => pod q-1@a; service web [{tcp-80 TCP 80} {signal SCTP 81}]; slice web.q.ipv4 [{signal SCTP 82}] [{q-1 ready}]",
		"drop 80/TCP from web => service web [{signal SCTP 81}]; deleteSlice:web.p.ipv4",
		"delete web but not its slices => deleteService:web",
		"create web again => service web [{signal SCTP 81}]; slice web.q.ipv6 [{signal SCTP 82}] [{q-1 ready}]; deleteSlice:web.q.ipv4",
		"delete web => deleteService:web; deleteSlice:web.q.ipv6",
		"create heir => pod r-1@a; service heir [{udp-53 UDP 53}]; slice heir.r.ipv4 [{udp-53 UDP 1053}] [{r-1 ready}]",
		"apply Secret x => apply:apiVersion:v1,kind:Secret,metadata:name:x",
		"delete Secret x => delete:apiVersion:v1,kind:Secret,name:x")
	if got := written.Steps[6].Do[1].PutService.AddressOf; got != "web" {
		t.Errorf("the heir takes the address of %q", got)
	}
}

func TestAnEditLeavesEarlierStepsAlone(t *testing.T) {
	written := write(t, func(s *scenarios.Script) {
		c := start(s)
		c.web.Edit(scenarios.Type(timeline.LoadBalancer), scenarios.ExternalIP(true), scenarios.SourceRanges(s.Outside(c.b)),
			scenarios.InternalPolicy(scenarios.Local), scenarios.ExternalPolicy(scenarios.Local),
			scenarios.Affinity(time.Minute), scenarios.Labelled("x", "1"))
		c.web.Edit(scenarios.ExternalIP(false), scenarios.SourceRanges(),
			scenarios.InternalPolicy(scenarios.Cluster), scenarios.ExternalPolicy(scenarios.Cluster),
			scenarios.Affinity(0), scenarios.Labelled("x", ""), scenarios.Labelled("y", "2"))
	})
	const head = `{"name":"web","type":"LoadBalancer","families":["IPv4"],"ports":[{"name":"tcp-80","protocol":"TCP","port":80}],`
	for i, want := range []string{
		head + `"externalIP":true,"sourceRanges":["outside-1"],"internalLocal":true,"externalLocal":true,"affinity":"1m0s","labels":{"x":"1"}}`,
		head + `"labels":{"y":"2"}}`,
	} {
		if got := asJSON(written.Steps[i+1].Do[0].PutService); got != want {
			t.Errorf("edit %d wrote %s\nwant %s", i+1, got, want)
		}
	}
}

func TestPodOptions(t *testing.T) {
	written := write(t, func(s *scenarios.Script) {
		c := start(s)
		s.KillPod(c.pods.Pod(1))
		s.Pods("heir", 1, scenarios.AtAddressOf(c.pods.Pod(1)), scenarios.BehindMTU(1300))
		s.Pods("host", 1, scenarios.HostNetwork())
		s.Families(timeline.IPv4, timeline.IPv6)
		s.HostPort(c.a, timeline.Loopback, scenarios.UDP(53))
	})
	want := `[{"addPod":{"name":"heir-1","node":"b","addressOf":"p-2","mtu":1300}},{"addPod":{"name":"host-1","node":"a","hostNetwork":true}},` +
		`{"addPod":{"name":"hostport-1","node":"a","hostPorts":[{"protocol":"UDP","port":53,"targetPort":8053,"address":"loopback","family":"IPv4"}]}}]`
	if got := asJSON(written.Steps[2].Do); got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

// A target port that equalled the Service's would hide a missing translation.
func TestTheDefaultTargetPortDiffers(t *testing.T) {
	numbers := []uint16{1, 80, 7999, 8000, 8080, 8999, 9000, 65535}
	written := write(t, func(s *scenarios.Script) {
		c := declare(s)
		for _, number := range numbers {
			c.web.Edit(scenarios.TCP(number).To(c.pods))
		}
		s.Hold(c.client, c.web)
	})
	ports, targets := written.Setup[3].PutService.Ports, written.Setup[4].PutSlice.Ports
	if len(ports) != len(numbers) || len(targets) != len(numbers) {
		t.Fatalf("got the ports %v and the targets %v", ports, targets)
	}
	for i, p := range ports {
		if targets[i].Name != p.Name || targets[i].Port == p.Port {
			t.Errorf("%v has the target %v", p, targets[i])
		}
	}
}
