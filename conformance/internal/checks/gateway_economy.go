package checks

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/expect"
	"github.com/throughline/throughline/scenarios/timeline"
)

// edit is one change of an API object. Before or after is nil where there is no object.
type edit struct {
	history.Object
	before, after *outline
}

// outline is what these checks read of any object.
type outline struct {
	metav1.ObjectMeta `json:"metadata"`
	AddressType       string
	Spec              struct{ Ports, Members json.RawMessage }
}

// edits returns the changes to what the two controllers read and write, in order.
func (j *judging) edits() []edit {
	if j.gatewayEdits != nil {
		return j.gatewayEdits
	}
	last := map[timeline.ObjectRef]*outline{}
	for _, o := range j.h.Objects {
		if strings.HasPrefix(o.Name, timeline.ReservedPrefix) || !slices.Contains([]string{"Service", "EndpointSlice", "Namespace"}, o.Kind) && !ownedStatus(o) &&
			o.Kind != "ReferenceGrant" && o.Kind != "BackendTLSPolicy" {
			continue
		}
		e := edit{Object: o, before: last[o.ObjectRef]}
		if !o.Deleted {
			e.after = new(outline)
			_ = json.Unmarshal(o.Body, e.after) // the model has read the same body
		}
		last[o.ObjectRef], j.gatewayEdits = e.after, append(j.gatewayEdits, e)
	}
	return j.gatewayEdits
}

func ownedStatus(o history.Object) bool {
	return slices.Contains([]string{"GatewayClass", "Gateway", "HTTPRoute", "TCPRoute", "UDPRoute", "NetworkService"}, o.Kind)
}

// owner returns the object's controller.
func (e edit) owner() (ref metav1.OwnerReference) {
	for _, version := range []*outline{e.before, e.after} {
		if version != nil && metav1.GetControllerOfNoCopy(version) != nil {
			return *metav1.GetControllerOfNoCopy(version)
		}
	}
	return ref
}

// byController reports whether the change is of a kind that only the two controllers make.
func (e edit) byController() bool {
	if kind := e.owner().Kind; kind == "Gateway" || kind == "NetworkService" {
		return true
	}
	return ownedStatus(e.Object) && e.before != nil && e.after != nil && expect.SameSpec(e.before, e.after)
}

// scripted reports whether some step between two moments applies or deletes the object.
func (j *judging) scripted(ref timeline.ObjectRef, from, to history.Time) bool {
	for i := max(j.h.StepAt(from), 1); i <= min(j.h.StepAt(to), len(j.h.Timeline.Steps)); i++ {
		for _, a := range j.h.Timeline.Steps[i-1].Do {
			var applied metav1.PartialObjectMetadata
			_ = json.Unmarshal(a.Apply, &applied) // other actions name nothing
			if applied.Kind == ref.Kind && applied.Name == ref.Name || a.Delete != nil && a.Delete.Kind == ref.Kind && a.Delete.Name == ref.Name ||
				ref.Kind == "EndpointSlice" && (a.DeleteSlice == ref.Name || a.PutSlice != nil && a.PutSlice.Name == ref.Name || a.PutService != nil) {
				return true
			}
		}
	}
	return false
}

// needlessWrites judges the time between two moments of rest. With no change, a controller may write
// nothing, also when it restarts. A change of one member may rewrite two shards.
func (j *judging) needlessWrites(from, to history.Time) {
	var causes, effects []edit
	for _, e := range j.edits() {
		switch {
		case e.At <= from || e.At > to:
		case e.byController() && (ownedStatus(e.Object) || !j.scripted(e.ObjectRef, from+1, to)):
			effects = append(effects, e)
		default:
			causes = append(causes, e)
		}
	}
	if len(causes) == 0 && len(effects) > 0 && !j.scripted(effects[0].ObjectRef, from+1, to) {
		j.violate(timeline.Economy, effects[0].At, "a controller wrote the %s %s, though nothing had changed", effects[0].Kind, effects[0].Name)
	}
	if len(causes) != 1 || !changesOneMember(causes[0]) {
		return
	}
	shards, families := map[string]bool{}, map[string]bool{}
	for _, e := range effects {
		if e.owner().Kind == "NetworkService" {
			shards[e.Name] = true
			noteFamilies(families, e)
		}
	}
	if len(shards) > 2 && len(families) == 1 {
		j.violate(timeline.Economy, causes[0].At, "a change of one member of %s rewrote the shards %v", causes[0].Name, slices.Sorted(maps.Keys(shards)))
	}
}

func noteFamilies(families map[string]bool, e edit) {
	for _, version := range []*outline{e.before, e.after} {
		if version != nil {
			families[version.AddressType] = true
		}
	}
}

func changesOneMember(e edit) bool {
	if e.Kind != "NetworkService" || e.before == nil || e.after == nil || !bytes.Equal(e.before.Spec.Ports, e.after.Spec.Ports) {
		return false
	}
	byName := func(list json.RawMessage) map[string]string {
		var members []json.RawMessage
		_ = json.Unmarshal(list, &members) // no list has no members
		texts := map[string]string{}
		for _, text := range members {
			var member struct{ Name string }
			_ = json.Unmarshal(text, &member) // the model has read the same member
			texts[member.Name] = string(text)
		}
		return texts
	}
	before, after, changed := byName(e.before.Spec.Members), byName(e.after.Spec.Members), 0
	for name, text := range after {
		changed += count(before[name] != text)
		delete(before, name)
	}
	return changed+len(before) == 1
}

// shardZero fails the deletion of a shard zero, unless its NetworkService was deleted or had a member of the other family since the last rest.
func (j *judging) shardZero() {
	for _, e := range j.edits() {
		owner := e.owner()
		if !e.Deleted || owner.Kind != "NetworkService" || e.Name != expect.ShardZero(owner.Name) || j.scripted(e.ObjectRef, e.At, e.At) {
			continue
		}
		var rested history.Time
		for _, step := range j.h.Steps {
			if step.StatusDue > 0 && step.End < e.At {
				rested = step.End
			}
		}
		if j.model.KeptFamily(e.Namespace, owner.Name, timeline.Family(e.before.AddressType), expect.Span{From: rested, To: e.At}) {
			j.violate(timeline.Economy, e.At, "shard zero of %s was deleted, though no member asked for another family", owner.Name)
		}
	}
}

// foreignSlices fails a change to a slice of some other owner that the scenario did not make.
func (j *judging) foreignSlices() {
	for _, e := range j.edits() {
		if e.Kind != "EndpointSlice" || e.before == nil || j.h.StepAt(e.At) == 0 {
			continue
		}
		// The testbed's own slices are the scenario's, and so are those that it applies.
		if was := (edit{Object: e.Object, before: e.before}); !was.byController() && j.everScripted(e.ObjectRef) && !j.scripted(e.ObjectRef, e.At, e.At) {
			j.violate(timeline.Economy, e.At, "a controller changed or deleted the slice %s, which is not its own", e.Name)
		}
	}
}

func (j *judging) everScripted(ref timeline.ObjectRef) bool {
	for a := range j.h.Timeline.Actions() {
		var applied metav1.PartialObjectMetadata
		_ = json.Unmarshal(a.Apply, &applied) // other actions name nothing
		if applied.Kind == ref.Kind && applied.Name == ref.Name || a.PutSlice != nil && a.PutSlice.Name == ref.Name {
			return true
		}
	}
	return false
}
