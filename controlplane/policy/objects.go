package policy

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/throughline/throughline/controlplane/policy/policyapi"
	"github.com/throughline/throughline/controlplane/reconcile"
)

// object is one SharedPolicy, as it should be and as it is.
type object struct {
	// rules hold while any policy wants the object.
	rules  policyapi.SharedPolicy
	wanted map[policyapi.User]bool

	stored reconcile.Object
	spec   policyapi.SharedPolicy
	listed map[policyapi.User]bool
}

func nameOf(u policyapi.User) types.NamespacedName {
	return types.NamespacedName{Namespace: u.Namespace, Name: u.Name}
}

// changeObject marks the object for planning, and forgets it once it is neither wanted nor stored.
func (p *Planner) changeObject(name string, change func(*object)) {
	o := p.objects[name]
	if o == nil {
		o = &object{wanted: map[policyapi.User]bool{}}
		p.objects[name] = o
	}
	change(o)
	if len(o.wanted) == 0 && o.stored == nil {
		delete(p.objects, name)
	}
	p.dirty[reconcile.Key{Kind: objectKind, Name: name}] = true
}

func (p *Planner) observePolicy(name types.NamespacedName, after reconcile.Object) {
	var next *translation
	var reason string
	if after != nil {
		var err error
		if next, err = translate(after); err != nil {
			reason = err.Error()
		}
	}
	if reason != p.rejected[name] {
		p.dirty[markerKey] = true
		p.rejected[name] = reason
		if reason == "" {
			delete(p.rejected, name)
			maps.Copy(p.dirty, p.kept[name])
			delete(p.kept, name)
		} else {
			p.log.Error("a malformed NetworkPolicy is ignored, and its last sound version stays in force", "policy", name.String(), "reason", reason)
		}
	}
	last := p.policies[name]
	if last != nil && next != nil && last.object == next.object && last.user == next.user {
		return
	}
	delete(p.policies, name)
	p.unlisted.Remove(name.Namespace, name.Name)
	if next != nil {
		p.policies[name] = next
		p.changeObject(next.object, func(o *object) {
			o.rules, o.wanted[next.user] = next.rules, true
			p.noteListing(o, next.user, o.spec.SameRules(o.rules))
		})
		for set, query := range next.queries {
			p.use(set, +1, &query)
		}
	}
	if last != nil {
		p.changeObject(last.object, func(o *object) { delete(o.wanted, last.user) })
		for set := range last.queries {
			p.use(set, -1, nil)
		}
	}
}

func (p *Planner) noteListing(o *object, u policyapi.User, intact bool) {
	if intact && o.listed[u] {
		p.unlisted.Remove(u.Namespace, u.Name)
	} else {
		p.unlisted.Add(u.Namespace, u.Name)
	}
}

func (p *Planner) observeObject(name string, after reconcile.Object) {
	p.changeObject(name, func(o *object) {
		cited := o.spec.Sets()
		o.stored, o.spec, o.listed = after, policyapi.SharedPolicy{}, map[policyapi.User]bool{}
		if after != nil {
			// What cannot be read is as good as empty, and so is replaced or deleted.
			if spec, err := policyapi.Spec[policyapi.SharedPolicy](after); err == nil {
				o.spec = spec
			}
		}
		for _, u := range o.spec.Users {
			o.listed[u] = true
		}
		intact := o.spec.SameRules(o.rules)
		for u := range o.wanted {
			p.noteListing(o, u, intact)
		}
		for _, set := range o.spec.Sets() {
			p.use(set, +1, nil)
		}
		for _, set := range cited {
			p.use(set, -1, nil)
		}
	})
}

func (p *Planner) planObject(key reconcile.Key) []reconcile.Write {
	o := p.objects[key.Name]
	if o == nil {
		return nil
	}
	spec, users := o.spec, maps.Clone(o.wanted)
	if len(o.wanted) > 0 {
		spec = o.rules
		if slices.ContainsFunc(spec.Sets(), func(name string) bool { return p.sets[name].stored == nil }) {
			p.waiting[key] = true
			return nil
		}
	}
	for u := range o.listed {
		switch {
		case o.wanted[u]:
		case p.rejected[nameOf(u)] != "":
			users[u] = true
			p.kept.Add(nameOf(u), key)
		case len(p.unlisted[u.Namespace]) > 0: // one of those may be its successor
			users[u], p.waiting[key] = true, true
		}
	}
	switch {
	case len(users) == 0:
		return deletion(policyapi.SharedPolicies, o.stored)
	case maps.Equal(users, o.listed) && spec.SameRules(o.spec):
		return nil
	}
	spec.Users = slices.SortedFunc(maps.Keys(users), policyapi.User.Compare)
	return []reconcile.Write{policyapi.Put(policyapi.SharedPolicies, key.Name, o.stored, spec)}
}
