package typed

import (
	"maps"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/throughline/throughline/controlplane/reconcile"
)

// Slices is the resource of EndpointSlices.
var Slices = reconcile.Resource{GroupVersionResource: discoveryv1.SchemeGroupVersion.WithResource("endpointslices"), Kind: "EndpointSlice"}

// WriteSlice returns the write, if any, that turns a slice into the wanted one of its family. Have is nil if there is none.
func WriteSlice(have, want *discoveryv1.EndpointSlice) []reconcile.Write {
	if have == nil {
		return []reconcile.Write{Write(reconcile.Create, Slices, want)}
	}
	updated := *have
	updated.Labels, updated.Annotations = Overlay(have.Labels, want.Labels), Overlay(have.Annotations, want.Annotations)
	updated.OwnerReferences, updated.Ports, updated.Endpoints = want.OwnerReferences, want.Ports, want.Endpoints
	if equality.Semantic.DeepEqual(&updated, have) {
		return nil
	}
	return []reconcile.Write{Write(reconcile.Update, Slices, &updated)}
}

// Overlay returns a planner's own labels or annotations, with those that others have added.
func Overlay(have, own map[string]string) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, have)
	maps.Copy(merged, own)
	return merged
}
