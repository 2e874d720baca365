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

// editsOf returns the changes to what the two controllers read and write, in order.
func editsOf(h *history.History) (edits []edit) {
	read := []string{"Service", "EndpointSlice", "Namespace", "ReferenceGrant", "BackendTLSPolicy"}
	last := map[timeline.ObjectRef]*outline{}
	for _, o := range h.Objects {
		if strings.HasPrefix(o.Name, timeline.ReservedPrefix) || !slices.Contains(read, o.Kind) && !ownedStatus(o) {
			continue
		}
		e := edit{Object: o, before: last[o.ObjectRef]}
		if !o.Deleted {
			e.after = new(outline)
			_ = json.Unmarshal(o.Body, e.after) // the model has read the same body
		}
		last[o.ObjectRef], edits = e.after, append(edits, e)
	}
	return edits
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

// scripted reports whether some step between two moments writes the object.
func (j *gatewayJudging) scripted(ref timeline.ObjectRef, from, to history.Time) bool {
	return slices.ContainsFunc(j.script[[2]string{ref.Kind, ref.Name}], func(step int) bool { return j.h.StepAt(from) <= step && step <= j.h.StepAt(to) })
}

// needlessWrites judges the time between the ends of two steps that came to rest. With no change, a controller may write
// nothing, also when it restarts. A change of one member may rewrite two shards.
func (j *gatewayJudging) needlessWrites(rested, last int) {
	from, next, to := j.h.Steps[rested].End, j.h.Steps[rested+1].Start, j.h.Steps[last].End
	var causes, effects []edit
	for _, e := range j.edits {
		switch {
		case e.At <= from || e.At > to:
		case e.byController() && (ownedStatus(e.Object) || !j.scripted(e.ObjectRef, next, to)):
			effects = append(effects, e)
		default:
			causes = append(causes, e)
		}
	}
	if len(causes) == 0 && len(effects) > 0 && !j.scripted(effects[0].ObjectRef, next, to) {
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
func (j *gatewayJudging) shardZero() {
	for _, e := range j.edits {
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
func (j *gatewayJudging) foreignSlices() {
	for _, e := range j.edits {
		if e.Kind != "EndpointSlice" || e.before == nil || j.h.StepAt(e.At) == 0 {
			continue
		}
		if was := (edit{Object: e.Object, before: e.before}); !was.byController() && j.scripted(e.ObjectRef, 0, e.At) && !j.scripted(e.ObjectRef, e.At, e.At) {
			j.violate(timeline.Economy, e.At, "a controller changed or deleted the slice %s, which is not its own", e.Name)
		}
	}
}
