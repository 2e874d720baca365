package objects

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/throughline/throughline/deploy/crds"
	"github.com/throughline/throughline/scenarios/timeline"
)

// gatewayCRDs is the environment variable that names a folder with the Gateway API's own
// definitions. Without it, its kinds are served with no schema.
const gatewayCRDs = "THROUGHLINE_GATEWAY_CRDS"

var gatewayKinds = [...]struct{ kind, plural, scope string }{
	{"GatewayClass", "gatewayclasses", "Cluster"},
	{"Gateway", "gateways", "Namespaced"},
	{"HTTPRoute", "httproutes", "Namespaced"},
	{"TCPRoute", "tcproutes", "Namespaced"},
	{"UDPRoute", "udproutes", "Namespaced"},
	{"ReferenceGrant", "referencegrants", "Namespaced"},
	{"BackendTLSPolicy", "backendtlspolicies", "Namespaced"},
}

const schemaless = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: %[1]s.%[2]s
  annotations: {api-approved.kubernetes.io: "unapproved, a stand-in without a schema"}
spec:
  group: %[2]s
  scope: %[3]s
  names: {kind: %[4]s, plural: %[1]s}
  versions:
    - {name: v1, served: true, storage: true, subresources: {status: {}},
       schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

// Define applies the definitions of the custom resources that the timeline's controllers use.
func (w *Writer) Define(t *timeline.Timeline) error {
	if len(t.Controllers) == 0 {
		return nil
	}
	manifests, err := definitions(t)
	if err != nil {
		return err
	}
	for _, manifest := range manifests {
		body, err := yaml.YAMLToJSON(manifest)
		if err == nil {
			_, err = w.api.Apply(body)
		}
		if err != nil {
			return fmt.Errorf("define a custom resource: %w", err)
		}
	}
	return nil
}

func definitions(t *timeline.Timeline) (manifests [][]byte, err error) {
	own, err := fs.Glob(crds.Files, "*.yaml")
	if err != nil {
		return nil, err
	}
	for _, name := range own {
		manifest, err := crds.Files.ReadFile(name)
		if err != nil {
			return nil, err
		}
		manifests = append(manifests, manifest)
	}
	if !t.Runs(timeline.GatewayController) {
		return manifests, nil
	}
	folder := strings.TrimSpace(os.Getenv(gatewayCRDs))
	for _, k := range gatewayKinds {
		manifest := fmt.Appendf(nil, schemaless, k.plural, gatewayv1.GroupName, k.scope, k.kind)
		if folder != "" {
			if manifest, err = os.ReadFile(filepath.Join(folder, gatewayv1.GroupName+"_"+k.plural+".yaml")); err != nil {
				return nil, fmt.Errorf("$%s must name the Gateway API's folder config/crd/standard: %w", gatewayCRDs, err)
			}
		}
		manifests = append(manifests, manifest)
	}
	return manifests, nil
}
