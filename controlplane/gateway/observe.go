package gateway

import (
	"cmp"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/throughline/throughline/controlplane/internal/typed"
	"github.com/throughline/throughline/controlplane/reconcile"
)

// Observe implements reconcile.Planner. What an object used to say counts as much as what it says now.
func (p *Planner) Observe(r reconcile.Resource, before, after reconcile.Object) []reconcile.Key {
	switch r {
	case classes:
		return p.observeClass(before, after)
	case gateways:
		return p.observeGateway(before, after)
	case grants:
		return p.observeGrant(before, after)
	case secrets:
		return p.observeSecret(before, after)
	case tlsPolicies:
		return p.observeTLSPolicy(before, after)
	case reconcile.Services:
		return p.observeService(before, after)
	case reconcile.EndpointSlices:
		return p.observeSlice(before, after)
	case reconcile.Namespaces:
		name, _, _ := p.namespaces.Observe(before, after)
		return p.withParents(p.residents[name.Name])
	case networkServices:
		name, _, _ := p.networkServices.Observe(before, after)
		return p.withParents(p.users[targetOf(networkServices, name)])
	}
	return p.observeRoute(r, before, after)
}

func existing[T any](old, now *T) []*T {
	return slices.DeleteFunc([]*T{old, now}, func(version *T) bool { return version == nil })
}

// withParents returns the keys of the routes and of the Gateways that they name.
func (p *Planner) withParents(routes map[reconcile.Key]bool) (keys []reconcile.Key) {
	for _, key := range typed.Sorted(routes) {
		keys = append(keys, p.routes[key].withParents()...)
	}
	return keys
}

func (p *Planner) withChildren(gateway typed.Name) []reconcile.Key {
	return append(typed.Sorted(p.children[gateway]), gateway.Key(gateways))
}

func (p *Planner) observeClass(before, after reconcile.Object) []reconcile.Key {
	name, _, _ := p.classes.Observe(before, after)
	keys := []reconcile.Key{name.Key(classes)}
	for _, gateway := range typed.Sorted(p.gateways) {
		keys = append(keys, p.withChildren(gateway)...)
	}
	return keys
}

func (p *Planner) observeGateway(before, after reconcile.Object) []reconcile.Key {
	name, old, now := p.gateways.Observe(before, after)
	keys := p.withChildren(name)
	if old != nil && now != nil && old.Generation == now.Generation && old.UID == now.UID {
		return keys
	}
	for _, g := range existing(old, now) {
		for _, rival := range p.rivals(g) {
			keys = append(keys, typed.NameOf(rival).Key(gateways))
		}
	}
	return keys
}

func (p *Planner) observeRoute(r reconcile.Resource, before, after reconcile.Object) (keys []reconcile.Key) {
	key := typed.NameOf(cmp.Or(after, before)).Key(r)
	old, now := p.routes[key], readRoute(r, after)
	p.routes[key] = now
	if now == nil {
		delete(p.routes, key)
	}
	for _, rt := range existing(old, now) {
		p.residents.Set(key.Namespace, key, rt == now)
		for _, ref := range rt.parents {
			if parent, isGateway := rt.parent(ref); isGateway {
				p.children.Set(parent, key, rt == now)
			}
		}
		for _, rule := range rt.rules {
			for _, ref := range rule.BackendRefs {
				p.users.Set(rt.target(ref), key, rt == now)
			}
		}
		keys = append(keys, rt.withParents()...)
	}
	return keys
}

// inNamespace takes a change into a store of stores.
func inNamespace[T any](stores map[string]typed.Store[T], before, after reconcile.Object) []*T {
	namespace := cmp.Or(after, before).GetNamespace()
	if stores[namespace] == nil {
		stores[namespace] = typed.Store[T]{}
	}
	_, old, now := stores[namespace].Observe(before, after)
	if len(stores[namespace]) == 0 {
		delete(stores, namespace)
	}
	return existing(old, now)
}

func (p *Planner) observeGrant(before, after reconcile.Object) []reconcile.Key {
	affected := map[reconcile.Key]bool{}
	holders := p.certificateHolders(func(secret typed.Name) bool { return secret.Namespace == cmp.Or(after, before).GetNamespace() })
	for _, grant := range inNamespace(p.grants, before, after) {
		for _, from := range grant.Spec.From {
			for key := range p.residents[string(from.Namespace)] {
				if key.Kind == string(from.Kind) {
					affected[key] = true
				}
			}
		}
	}
	return append(holders, p.withParents(affected)...)
}

func (p *Planner) observeTLSPolicy(before, after reconcile.Object) (keys []reconcile.Key) {
	for _, policy := range inNamespace(p.tlsPolicies, before, after) {
		for _, ref := range policy.Spec.TargetRefs {
			keys = append(keys, p.withParents(p.users[policyTarget(policy, ref)])...)
		}
	}
	return keys
}

func policyTarget(policy *gatewayv1.BackendTLSPolicy, ref gatewayv1.LocalPolicyTargetReferenceWithSectionName) target {
	return target{string(ref.Group), string(ref.Kind), typed.Name{Namespace: policy.Namespace, Name: string(ref.Name)}}
}

func (p *Planner) observeService(before, after reconcile.Object) []reconcile.Key {
	name, old, now := p.services.Observe(before, after)
	keys := p.withParents(p.users[targetOf(reconcile.Services, name)])
	for _, service := range existing(old, now) {
		if owner, ours := typed.OwnerOf(service, gateways); ours {
			keys = append(keys, owner.Key(gateways))
		} else if isDerived(name.Name) { // it takes or frees the name of some Gateway's Service
			for _, gateway := range typed.Sorted(p.gateways) {
				keys = append(keys, gateway.Key(gateways))
			}
		}
	}
	return keys
}

func (p *Planner) observeSlice(before, after reconcile.Object) (keys []reconcile.Key) {
	name, old, now := p.slices.Observe(before, after)
	for _, slice := range existing(old, now) {
		if owner, ours := typed.OwnerOf(slice, gateways); ours {
			p.published.Set(owner, name, slice == now)
			keys = append(keys, owner.Key(gateways))
			continue
		}
		backend := targetOf(reconcile.Services, typed.Name{Namespace: name.Namespace, Name: slice.Labels[discoveryv1.LabelServiceName]})
		if owner, sharded := typed.OwnerOf(slice, networkServices); sharded {
			backend = targetOf(networkServices, owner)
		}
		p.slicesOf.Set(backend, name, slice == now)
		keys = append(keys, p.withParents(p.users[backend])...)
	}
	return keys
}
