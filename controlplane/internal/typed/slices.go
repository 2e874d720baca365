package typed

import (
	"maps"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/throughline/throughline/controlplane/reconcile"
)

// WriteSlice returns the write, if any, that turns a slice into the wanted one of its family. Have is nil if there is none.
func WriteSlice(have, want *discoveryv1.EndpointSlice) []reconcile.Write {
	if have == nil {
		return []reconcile.Write{Write(reconcile.Create, reconcile.EndpointSlices, want)}
	}
	updated := *have
	updated.Labels, updated.Annotations = Overlay(have.Labels, want.Labels), Overlay(have.Annotations, want.Annotations)
	updated.OwnerReferences, updated.Ports, updated.Endpoints = want.OwnerReferences, want.Ports, want.Endpoints
	if equality.Semantic.DeepEqual(&updated, have) {
		return nil
	}
	return []reconcile.Write{Write(reconcile.Update, reconcile.EndpointSlices, &updated)}
}

// Overlay returns a planner's own labels or annotations, with those that others have added.
func Overlay(have, own map[string]string) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, have)
	maps.Copy(merged, own)
	return merged
}
