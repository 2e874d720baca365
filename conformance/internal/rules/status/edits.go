package status

import (
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/oracle"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Log knows who wrote what.
type Log struct {
	h      *history.History
	Edits  []Edit
	script script
}

// NewLog reads a history that is complete.
func NewLog(h *history.History) *Log { return &Log{h, editsOf(h), scriptOf(&h.Timeline)} }

// Edit is one change of an API object. Before or After is nil where there is no object.
type Edit struct {
	history.Object
	Before, After *Outline
}

// Outline is what the rules read of any object.
type Outline struct {
	metav1.ObjectMeta `json:"metadata"`
	AddressType       string
	Spec              struct{ Ports, Members json.RawMessage }
}

// editsOf returns the changes to what the two controllers read and write, in order.
func editsOf(h *history.History) (edits []Edit) {
	read := []string{"Service", "EndpointSlice", "Namespace", "ReferenceGrant", "BackendTLSPolicy", "Secret"}
	last := map[timeline.ObjectRef]*Outline{}
	for _, o := range h.Objects {
		if strings.HasPrefix(o.Name, timeline.ReservedPrefix) || !slices.Contains(read, o.Kind) && !ownedStatus(o) {
			continue
		}
		e := Edit{Object: o, Before: last[o.ObjectRef]}
		if !o.Deleted {
			e.After = new(Outline)
			_ = json.Unmarshal(o.Body, e.After) // the model has read the same body
		}
		last[o.ObjectRef], edits = e.After, append(edits, e)
	}
	return edits
}

func ownedStatus(o history.Object) bool {
	return slices.Contains([]string{"GatewayClass", "Gateway", "HTTPRoute", "TLSRoute", "TCPRoute", "UDPRoute", "NetworkService"}, o.Kind)
}

// Owner returns the object's controller.
func (e Edit) Owner() (ref metav1.OwnerReference) {
	for _, version := range []*Outline{e.Before, e.After} {
		if version != nil && metav1.GetControllerOfNoCopy(version) != nil {
			return *metav1.GetControllerOfNoCopy(version)
		}
	}
	return ref
}

// ByController reports whether the change is of a kind that only the two controllers make.
func (e Edit) ByController() bool {
	if kind := e.Owner().Kind; kind == "Gateway" || kind == "NetworkService" {
		return true
	}
	return ownedStatus(e.Object) && e.Before != nil && e.After != nil && oracle.SameSpec(e.Before, e.After)
}

// script has the steps in which the scenario itself writes each object, by kind and name. The setup is step 0.
type script map[[2]string][]int

func scriptOf(t *timeline.Timeline) script {
	s, slicesOf := script{}, map[string][]string{}
	for i, step := range append([]timeline.Step{{Do: t.Setup}}, t.Steps...) {
		note := func(kind string, names ...string) {
			for _, name := range names {
				s[[2]string{kind, name}] = append(s[[2]string{kind, name}], i)
			}
		}
		for _, a := range step.Do {
			var applied metav1.PartialObjectMetadata
			switch {
			case a.Apply != nil && json.Unmarshal(a.Apply, &applied) == nil:
				note(applied.Kind, applied.Name)
			case a.Delete != nil:
				note(a.Delete.Kind, a.Delete.Name)
			case a.DeleteSlice != "":
				note("EndpointSlice", a.DeleteSlice)
			case a.PutSlice != nil:
				note("EndpointSlice", a.PutSlice.Name)
				slicesOf[a.PutSlice.Service] = append(slicesOf[a.PutSlice.Service], a.PutSlice.Name)
			case a.PutService != nil: // whose slices follow its labels
				note("EndpointSlice", slicesOf[a.PutService.Name]...)
			}
		}
	}
	return s
}

// Scripted reports whether some step between two moments writes the object.
func (l *Log) Scripted(ref timeline.ObjectRef, from, to history.Time) bool {
	return slices.ContainsFunc(l.script[[2]string{ref.Kind, ref.Name}], func(step int) bool { return l.h.StepAt(from) <= step && step <= l.h.StepAt(to) })
}
