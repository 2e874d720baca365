package objects

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// gatewayCRDs is the environment variable that names a folder with the Gateway API's own
// definitions. Without it, its kinds are served with schemas that give defaults and nothing else.
const gatewayCRDs = "THROUGHLINE_GATEWAY_CRDS"

type fields = map[string]any

// open is the schema of an object that may have any further field.
func open(properties fields) fields {
	return fields{"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": properties}
}

func list(items fields) fields { return fields{"type": "array", "items": items} }
func text(value string) fields { return orElse(fields{"type": "string"}, value) }

func orElse(schema fields, value any) fields {
	schema["default"] = value
	return schema
}

func routeSpec(rule fields) fields {
	rule["backendRefs"] = list(open(fields{"group": text(""), "kind": text("Service"), "weight": orElse(fields{"type": "integer"}, 1)}))
	return fields{"parentRefs": list(open(fields{"group": text(gatewayv1.GroupName), "kind": text("Gateway")})), "rules": list(open(rule))}
}

func httpRouteSpec() fields {
	everyPath := fields{"type": "PathPrefix", "value": "/"}
	exact := list(open(fields{"type": text("Exact")}))
	match := open(fields{"path": orElse(open(fields{"type": text("PathPrefix"), "value": text("/")}), everyPath), "headers": exact, "queryParams": exact})
	spec := routeSpec(fields{"matches": orElse(list(match), []fields{{"path": everyPath}})})
	orElse(spec["rules"].(fields), []fields{{}})
	return spec
}

func gatewaySpec() fields {
	routes := open(fields{
		"namespaces": orElse(open(fields{"from": text("Same")}), fields{}), "kinds": list(open(fields{"group": text(gatewayv1.GroupName)})),
	})
	tls := open(fields{"mode": text("Terminate"), "certificateRefs": list(open(fields{"group": text(""), "kind": text("Secret")}))})
	return fields{"addresses": list(open(fields{"type": text("IPAddress")})), "listeners": list(open(fields{"allowedRoutes": orElse(routes, fields{}), "tls": tls}))}
}

// gatewayKind is served in v1, and in the older versions that controllers still watch.
type gatewayKind struct {
	kind, plural, scope string
	older               []string
	spec                fields
}

func gatewayKinds() []gatewayKind {
	beta, alpha := []string{"v1beta1"}, []string{"v1alpha2", "v1alpha3"}
	return []gatewayKind{
		{"GatewayClass", "gatewayclasses", "Cluster", beta, nil},
		{"Gateway", "gateways", "Namespaced", beta, gatewaySpec()},
		{"HTTPRoute", "httproutes", "Namespaced", beta, httpRouteSpec()},
		{"GRPCRoute", "grpcroutes", "Namespaced", nil, routeSpec(fields{})},
		{"TLSRoute", "tlsroutes", "Namespaced", alpha, routeSpec(fields{})},
		{"TCPRoute", "tcproutes", "Namespaced", alpha[:1], routeSpec(fields{})},
		{"UDPRoute", "udproutes", "Namespaced", alpha[:1], routeSpec(fields{})},
		{"ReferenceGrant", "referencegrants", "Namespaced", beta, nil},
		{"BackendTLSPolicy", "backendtlspolicies", "Namespaced", alpha[1:], nil},
	}
}

var gatewayStubs = sync.OnceValue(func() (stubs []json.RawMessage) {
	for _, k := range gatewayKinds() {
		var versions []fields
		for _, name := range append([]string{"v1"}, k.older...) {
			versions = append(versions, fields{
				"name": name, "served": true, "storage": name == "v1", "subresources": fields{"status": fields{}},
				"schema": fields{"openAPIV3Schema": open(fields{"spec": open(k.spec)})},
			})
		}
		stub, _ := json.Marshal(fields{ // plain values
			"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
			"metadata": fields{"name": k.plural + "." + gatewayv1.GroupName, "annotations": fields{"api-approved.kubernetes.io": "unapproved, a stand-in"}},
			"spec":     fields{"group": gatewayv1.GroupName, "scope": k.scope, "names": fields{"kind": k.kind, "plural": k.plural}, "versions": versions},
		})
		stubs = append(stubs, stub)
	}
	return stubs
})

func gatewayDefinitions() (definitions []json.RawMessage, err error) {
	folder := strings.TrimSpace(os.Getenv(gatewayCRDs))
	if folder == "" {
		return gatewayStubs(), nil
	}
	for _, k := range gatewayKinds() {
		definition, err := readDefinition(os.DirFS(filepath.Clean(folder)), gatewayv1.GroupName+"_"+k.plural+".yaml")
		if err != nil {
			return nil, fmt.Errorf("$%s must name the Gateway API's folder config/crd/standard: %w", gatewayCRDs, err)
		}
		definitions = append(definitions, definition)
	}
	return definitions, nil
}
