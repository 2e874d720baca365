// Package status has what the subjects share whose controllers write status and API objects: Gateways and members.
package status

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/oracle"
)

// UnmetCondition is empty if the condition is there, is about this generation, and has the status and one of the reasons, if any.
func UnmetCondition(conditions []metav1.Condition, generation int64, kind string, holds bool, reasons ...string) string {
	want := metav1.ConditionFalse
	if holds {
		want = metav1.ConditionTrue
	}
	switch c := meta.FindStatusCondition(conditions, kind); {
	case c == nil:
		return "has no condition " + kind
	case c.ObservedGeneration != generation:
		return fmt.Sprintf("has the condition %s of generation %d, not of %d", kind, c.ObservedGeneration, generation)
	case c.Status != want || len(reasons) > 0 && !slices.Contains(reasons, c.Reason):
		return fmt.Sprintf("has %s=%s with the reason %s, where %s is due %v", kind, c.Status, c.Reason, want, reasons)
	}
	return ""
}

// ControlledBy reports whether the object's controller is of the kind, and returns its name.
func ControlledBy(o metav1.Object, kind string) (string, bool) {
	ref := oracle.ValueOr(metav1.GetControllerOfNoCopy(o), metav1.OwnerReference{})
	return ref.Name, ref.Kind == kind
}

// Orphan says which object is left whose owner of that kind is gone, or is empty.
func Orphan[T, O any, P interface {
	*T
	metav1.Object
}](objects oracle.Store[T], owners oracle.Store[O], kind string, t history.Time) string {
	for _, object := range objects.Present(t) {
		o := P(object)
		if owner, owned := ControlledBy(o, kind); owned && owners.At(o.GetNamespace()+"/"+owner, t) == nil {
			return fmt.Sprintf("%s is left, though its %s %s is gone", o.GetName(), kind, owner)
		}
	}
	return ""
}
