package targets

import (
	"encoding/json"
	"fmt"
	"strings"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// customResource stands for a CustomResourceDefinition that accepts any content.
type customResource struct {
	// Name is PLURAL.GROUP.
	Name       string   `yaml:"name"`
	Kind       string   `yaml:"kind"`
	Versions   []string `yaml:"versions"`
	Namespaced bool     `yaml:"namespaced"`
	// Status means that it has that subresource.
	Status bool `yaml:"status"`
}

func (r *componentReader) customResources() error {
	for _, resource := range r.CustomResources {
		plural, group, _ := strings.Cut(resource.Name, ".")
		if group == "" || resource.Kind == "" || len(resource.Versions) == 0 {
			return fmt.Errorf("%q needs a name such as widgets.example.test, a kind and its versions", resource.Name)
		}
		crd := apiextensions.CustomResourceDefinition{
			TypeMeta: metav1.TypeMeta{APIVersion: apiextensions.SchemeGroupVersion.String(), Kind: "CustomResourceDefinition"},
			// A real API server takes no definition in a group of Kubernetes' own without the annotation.
			ObjectMeta: metav1.ObjectMeta{Name: resource.Name, Annotations: map[string]string{apiextensions.KubeAPIApprovedAnnotation: "unapproved, a stub for tests"}},
			Spec: apiextensions.CustomResourceDefinitionSpec{
				Group: group, Scope: apiextensions.ClusterScoped, Names: apiextensions.CustomResourceDefinitionNames{Plural: plural, Kind: resource.Kind},
			},
		}
		if resource.Namespaced {
			crd.Spec.Scope = apiextensions.NamespaceScoped
		}
		for i, name := range resource.Versions {
			version := apiextensions.CustomResourceDefinitionVersion{Name: name, Served: true, Storage: i == 0, Schema: &apiextensions.CustomResourceValidation{
				OpenAPIV3Schema: &apiextensions.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)},
			}}
			if resource.Status {
				version.Subresources = &apiextensions.CustomResourceSubresources{Status: &apiextensions.CustomResourceSubresourceStatus{}}
			}
			crd.Spec.Versions = append(crd.Spec.Versions, version)
		}
		body, err := json.Marshal(crd)
		if err != nil {
			return err
		}
		r.c.Manifests = append(r.c.Manifests, body)
	}
	return nil
}
