package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("service/selector",
		"A proxy follows the slices and their ports, whatever pods the selector picks and whatever the named target port is there.",
		func(s *kit.Script) {
			a := s.Node("a")
			s.Pod("picked", a, scenarios.WithLabels("app=web"), scenarios.Declaring(scenarios.TCP(9000).Named("http")))
			s.Pod("listed", a)
			s.Apply(selecting)
			s.Apply(listing)
			app, outside := s.Applied("app", kit.Web), s.Outside(a)
			s.Hold(s.Client(a), app, scenarios.Count(1))
			s.Hold(outside, app.Via(timeline.NodePort, a), kit.NewOnly)
			s.Hold(outside, app.Via(timeline.LoadBalancer), kit.NewOnly)
			s.Patch(timeline.ObjectRef{Kind: "Service", Name: "app"}, `{spec: {selector: {app: other}, loadBalancerSourceRanges: [" $(outside-1.IPv4)/32"]}}`)
		})
}

const selecting = `
apiVersion: v1
kind: Service
metadata: {name: app, namespace: default}
spec:
  type: LoadBalancer
  selector: {app: web}
  ports: [{name: web, port: 80, targetPort: http, nodePort: 30080}]
status: {loadBalancer: {ingress: [{ip: $(address.app.IPv4)}]}}`

const listing = `
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: app-listed, namespace: default, labels: {kubernetes.io/service-name: app}}
addressType: IPv4
ports: [{name: web, protocol: TCP, port: 8080}]
endpoints: [{addresses: [$(listed.IPv4)], nodeName: a}]`
