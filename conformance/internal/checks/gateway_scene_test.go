package checks_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/scenarios/timeline"
)

// edgeScene adds the Gateway "edge", which has HTTP on port 80, and TCP and UDP on 53. Its routes are in the namespace "team".
type edgeScene struct {
	*scene
	generations map[timeline.ObjectRef]int
	specs       map[timeline.ObjectRef]string
}

const (
	edgeListeners = `{name: http, protocol: HTTP, port: 80, allowedRoutes: {namespaces: {from: All}}},
		{name: tcp, protocol: TCP, port: 53, allowedRoutes: {namespaces: {from: All}}},
		{name: udp, protocol: UDP, port: 53, allowedRoutes: {namespaces: {from: All}}}`
	toDNS     = "{namespace: default, name: dns, port: 53}"
	toMissing = "{name: missing, port: 53}"
	toFarm    = "{group: networking.throughline.test, kind: NetworkService, name: farm, port: 53}"
)

func newEdgeScene(t *testing.T) *edgeScene {
	s := &edgeScene{scene: newScene(t), generations: map[timeline.ObjectRef]int{}, specs: map[timeline.ObjectRef]string{}}
	s.h.Timeline.Controllers = []timeline.Controller{timeline.GatewayController}
	s.put("GatewayClass", "/ours", "{controllerName: "+history.NativeGatewayController+"}")
	s.listen(edgeListeners)
	s.grant("HTTPRoute", "TCPRoute", "UDPRoute")
	return s
}

func edgeRef(kind, name string) timeline.ObjectRef {
	ref := timeline.ObjectRef{APIVersion: "gateway.networking.k8s.io/v1", Kind: kind}
	ref.Namespace, ref.Name, _ = strings.Cut(name, "/")
	switch kind {
	case "NetworkService":
		ref.APIVersion = "networking.throughline.test/v1alpha1"
	case "ReferenceGrant": // as most manifests have it
		ref.APIVersion += "beta1"
	case "EndpointSlice":
		ref.APIVersion = "discovery.k8s.io/v1"
	}
	return ref
}

func (s *edgeScene) write(ref timeline.ObjectRef, metadata, rest string) {
	body, err := yaml.YAMLToJSON([]byte(runner.Expand(strings.ReplaceAll(fmt.Sprintf("{kind: %s, metadata: {namespace: %q, name: %s, generation: %d, %s}, %s}",
		ref.Kind, ref.Namespace, ref.Name, s.generations[ref], metadata, rest), "\t", ""), s.book.Variables())))
	if err != nil {
		s.t.Fatal(err)
	}
	s.h.Objects = append(s.h.Objects, history.Object{ObjectRef: ref, At: s.tick(), Body: body})
}

func (s *edgeScene) put(kind, name, spec string) {
	ref := edgeRef(kind, name)
	s.generations[ref], s.specs[ref] = s.generations[ref]+1, spec
	s.report(kind, name, "{}")
}

// report writes a status. Each condition in it is like "<Accepted True Accepted>", and may go on with a message.
func (s *edgeScene) report(kind, name, status string) {
	ref := edgeRef(kind, name)
	for strings.Contains(status, "<") {
		before, rest, _ := strings.Cut(status, "<")
		condition, after, _ := strings.Cut(rest, ">")
		words := append(strings.SplitN(condition, " ", 4), "")
		status = fmt.Sprintf("%s{type: %s, status: %q, reason: %s, message: %q, observedGeneration: %d}%s", before, words[0], words[1], words[2], words[3], s.generations[ref], after)
	}
	s.write(ref, "labels: {networking.throughline.test/location: eu.de}", "spec: "+s.specs[ref]+", status: "+status)
}

func (s *edgeScene) remove(kind, name string) {
	s.h.Objects = append(s.h.Objects, history.Object{ObjectRef: edgeRef(kind, name), At: s.tick(), Deleted: true})
}

func (s *edgeScene) destination(protocol timeline.Protocol, port uint16) (timeline.Destination, history.Flow) {
	to := timeline.Destination{Via: timeline.Gateway, Service: "edge", Family: timeline.IPv4, Protocol: protocol, Port: port}
	addr, err := s.book.Resolve(to)
	if err != nil {
		s.t.Fatal(err)
	}
	return to, history.Flow{Client: s.addr("client"), Addr: addr, End: history.Never}
}

func (s *edgeScene) listen(listeners string) {
	_, f := s.destination(timeline.TCP, 1)
	s.put("Gateway", "default/edge", fmt.Sprintf("{gatewayClassName: ours, addresses: [{value: %s}], listeners: [%s]}", f.Addr.Addr(), listeners))
}

func (s *edgeScene) grant(kinds ...string) {
	var from []string
	for _, kind := range kinds {
		from = append(from, "{group: gateway.networking.k8s.io, kind: "+kind+", namespace: team}")
	}
	s.put("ReferenceGrant", "default/allow", "{from: ["+strings.Join(from, ",")+`], to: [{group: "", kind: Service}]}`)
}

func (s *edgeScene) route(kind, name, rules string) {
	s.put(kind, "team/"+name, "{parentRefs: [{namespace: default, name: edge}], rules: ["+rules+"]}")
}

// through starts the scene's flow, with a route of the kind to the backends.
func (s *edgeScene) through(kind string, mode timeline.Mode, backends string) {
	s.route(kind, "route", "{backendRefs: ["+backends+"]}")
	spec := timeline.Flow{Name: "flow", From: "client", Mode: mode}
	var f history.Flow
	spec.To, f = s.destination(timeline.Protocol(kind[:3]), 53)
	if kind == "HTTPRoute" {
		spec.To, f = s.destination(timeline.TCP, 80)
		spec.HTTP = &timeline.Request{Path: "/cart/1"}
	}
	f.Flow, f.Start = spec, s.tick()
	s.h.Flows = []history.Flow{f}
	s.settle()
}

// meet sends probes, each named as for send or by an HTTP status.
func (s *edgeScene) meet(times int, results ...string) {
	for range times {
		for _, result := range results {
			p := s.send(result)
			if status, err := strconv.Atoi(result); err == nil {
				p.Outcome, p.Status = history.Answered, status
			} else if s.h.Flows[0].HTTP != nil && p.Outcome == history.Answered {
				p.Status = 200
			}
		}
	}
}

// rest ends a step in which the status was due.
func (s *edgeScene) rest() {
	step := &s.h.Steps[len(s.h.Steps)-1]
	step.StatusDue, step.End = s.tick(), s.tick()
	s.step()
}

// farm writes the NetworkService "team/farm".
func (s *edgeScene) farm(members ...string) {
	s.h.Timeline.Controllers = append(s.h.Timeline.Controllers, timeline.MembersController)
	s.put("NetworkService", "team/farm", "{ports: [{name: http, port: 53}], members: ["+strings.Join(members, ",")+"]}")
}

// numbered returns the members, or with a format the endpoints, from first up to last.
func numbered(format string, first, last int) (texts []string) {
	for i := first; i < last; i++ {
		texts = append(texts, fmt.Sprintf(format, i, fmt.Sprintf("198.19.%d.%d", 1+i/200, 1+i%200)))
	}
	return texts
}

func someMembers(first, last int) []string { return numbered("{name: m%d, ipv4: %s}", first, last) }

func (s *edgeScene) shard(number, first, last int) {
	s.write(edgeRef("EndpointSlice", fmt.Sprint("team/farm.shard-", number)), "ownerReferences: [{kind: NetworkService, name: farm, controller: true}]",
		"addressType: IPv4, endpoints: ["+strings.Join(numbered("{hostname: m%d, addresses: [%s]}", first, last), ",")+"]")
}
