package members

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

// port is where the members listen.
const port = 8080

// serve declares the NetworkService "farm", and a Gateway that sends it every request.
func serve(s *kit.Script, members ...scenarios.Member) (*scenarios.NetworkService, *scenarios.Gateway, *scenarios.Route) {
	farm := s.NetworkService("farm", port, members...)
	edge := s.Gateway("edge", scenarios.HTTPListener(80))
	return farm, edge, edge.HTTPRoute("web", scenarios.Forward(farm.Backend(port)))
}

// ready adds n pods, and returns them as members in the location.
func ready(s *kit.Script, name string, n int, location string) []scenarios.Member {
	return scenarios.Members(location, s.Pods(name, n).All()...)
}

// foreignSlice returns a slice that looks like a shard of the farm, but has another owner. It lists one pod.
func foreignSlice(name string, pod *scenarios.Pod) string {
	return `
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: ` + name + `
  labels: {networking.throughline.test/network-service: farm}
addressType: IPv4
ports: [{name: http, protocol: TCP, port: 8080}]
endpoints: [{addresses: ["$(` + pod.Name() + `.IPv4)"]}]`
}
