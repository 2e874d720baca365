module github.com/throughline/throughline/tools/gatewaysuite

go 1.26.0

require (
	github.com/throughline/throughline v0.0.0
	sigs.k8s.io/gateway-api v1.6.3
	sigs.k8s.io/gateway-api/conformance v1.6.3
)

replace github.com/throughline/throughline => ../..
