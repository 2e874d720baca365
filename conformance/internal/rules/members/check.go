package members

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/oracle"
	"github.com/throughline/throughline/conformance/internal/rules"
	"github.com/throughline/throughline/conformance/internal/rules/status"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Check judges what the controller has deleted, and what it has touched that is not its own.
func (m *Model) Check(j *rules.Judging, log *status.Log) {
	m.checkShardZero(j, log)
	checkForeignSlices(j, log)
}

// CheckRest implements status.Subject. With no change, the controller may write nothing, also
// when it restarts. A change of one member may rewrite two shards.
func (*Model) CheckRest(j *rules.Judging, r status.Rest) {
	if e := r.Needless; e != nil && e.Of(Kind) {
		j.Violate(writesAreNeeded, e.At, "a controller wrote the %s %s, though nothing had changed", e.Kind, e.Name)
	}
	if len(r.Causes) != 1 || !changesOneMember(r.Causes[0]) {
		return
	}
	shards, families := map[string]bool{}, map[string]bool{}
	for _, e := range r.Effects {
		if e.Owner().Kind == Kind {
			shards[e.Name] = true
			noteFamilies(families, e)
		}
	}
	if len(shards) > 2 && len(families) == 1 {
		j.Violate(writesAreNeeded, r.Causes[0].At, "a change of one member of %s rewrote the shards %v", r.Causes[0].Name, slices.Sorted(maps.Keys(shards)))
	}
}

func noteFamilies(families map[string]bool, e status.Edit) {
	for _, version := range []*status.Outline{e.Before, e.After} {
		if version != nil {
			families[version.AddressType] = true
		}
	}
}

func changesOneMember(e status.Edit) bool {
	if e.Kind != Kind || e.Before == nil || e.After == nil || !bytes.Equal(e.Before.Spec.Ports, e.After.Spec.Ports) {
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
	before, after, changed := byName(e.Before.Spec.Members), byName(e.After.Spec.Members), 0
	for name, text := range after {
		if before[name] != text {
			changed++
		}
		delete(before, name)
	}
	return changed+len(before) == 1
}

// checkShardZero fails the deletion of a shard zero, unless its NetworkService was deleted or had a member of the other family since the last rest.
func (m *Model) checkShardZero(j *rules.Judging, log *status.Log) {
	for _, e := range log.Edits {
		owner := e.Owner()
		if !e.Deleted || owner.Kind != Kind || e.Name != shardZero(owner.Name) || log.Scripted(e.ObjectRef, e.At, e.At) {
			continue
		}
		var rested history.Time
		for _, step := range j.H.Steps {
			if step.StatusDue > 0 && step.End < e.At {
				rested = step.End
			}
		}
		if m.keptFamily(e.Namespace, owner.Name, timeline.Family(e.Before.AddressType), oracle.Span{From: rested, To: e.At}) {
			j.Violate(writesAreNeeded, e.At, "shard zero of %s was deleted, though no member asked for another family", owner.Name)
		}
	}
}

// checkForeignSlices fails a change to a slice of some other owner that the scenario did not make.
func checkForeignSlices(j *rules.Judging, log *status.Log) {
	for _, e := range log.Edits {
		if e.Kind != "EndpointSlice" || e.Before == nil || j.H.StepAt(e.At) == 0 {
			continue
		}
		if was := (status.Edit{Object: e.Object, Before: e.Before}); !was.ByController() && log.Scripted(e.ObjectRef, 0, e.At) && !log.Scripted(e.ObjectRef, e.At, e.At) {
			j.Violate(writesAreNeeded, e.At, "a controller changed or deleted the slice %s, which is not its own", e.Name)
		}
	}
}
