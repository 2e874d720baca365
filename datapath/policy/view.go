package policy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/throughline/throughline/controlplane/policy/labelindex"
	"github.com/throughline/throughline/controlplane/policy/policyapi"
	"github.com/throughline/throughline/controlplane/reconcile"
	"github.com/throughline/throughline/datapath/policy/internal/filter"
	"github.com/throughline/throughline/internal/multimap"
)

// view is what the agent has from the API, with the indexes that lead from a change to the little that it touches.
type view struct {
	objects map[string]*object
	// sets has the members of each AddressSet. Few are ever needed, so they are read on demand.
	sets map[string]func() ([]policyapi.Member, error)
	// citing leads from a set to the objects that cite it, and selected from an object to the pods that it applies to.
	citing    multimap.Map[string, string]
	selected  multimap.Map[string, *pod]
	selectors *labelindex.Index[use]

	pods        map[types.NamespacedName]*pod
	byNamespace multimap.Map[string, *pod]
	byAddress   multimap.Map[netip.Addr, *pod]
	routes      map[netip.Addr]int
	// starting has the pods that have no address yet, and unclaimed the routes that appeared meanwhile and may be theirs.
	starting  map[*pod]bool
	unclaimed map[netip.Addr]bool
}

func newView() view {
	return view{
		objects: map[string]*object{}, sets: map[string]func() ([]policyapi.Member, error){},
		citing: multimap.Map[string, string]{}, selected: multimap.Map[string, *pod]{}, selectors: labelindex.New[use](),
		pods: map[types.NamespacedName]*pod{}, byNamespace: multimap.Map[string, *pod]{}, byAddress: multimap.Map[netip.Addr, *pod]{},
		starting: map[*pod]bool{}, unclaimed: map[netip.Addr]bool{},
	}
}

// object is a SharedPolicy.
type object struct {
	policyapi.SharedPolicy
	users map[policyapi.User]labels.Selector
}

// use is one NetworkPolicy's place in a SharedPolicy.
type use struct {
	object string
	user   policyapi.User
}

type pod struct {
	*policyapi.Pod
	name    types.NamespacedName
	uid     types.UID
	created time.Time
	// claimed means that its addresses are the network plugin's word, which counts more than any object's.
	claimed, forerunner bool
	// uses are those that select it.
	uses map[use]bool
}

// objects names those that apply to the pod, in order.
func (p *pod) objects() []string {
	var names []string
	for u := range p.uses {
		names = append(names, u.object)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// owner returns the pod that has claimed the address, or else the newest that has it, or nil. Any other is on its way out.
func (v *view) owner(addr netip.Addr) *pod {
	if len(v.byAddress[addr]) == 0 {
		return nil
	}
	return slices.MaxFunc(slices.Collect(maps.Keys(v.byAddress[addr])), func(a, b *pod) int {
		if a.claimed != b.claimed {
			return map[bool]int{true: 1, false: -1}[a.claimed]
		}
		return cmp.Or(a.created.Compare(b.created), cmp.Compare(a.name.String(), b.name.String()))
	})
}

// usersOf lists the object's users that select a pod of this node.
func (v *view) usersOf(name string) (users []string) {
	for p := range v.selected[name] {
		for u := range p.uses {
			if u.object == name {
				users = append(users, u.user.Namespace+"/"+u.user.Name)
			}
		}
	}
	slices.Sort(users)
	return slices.Compact(users)
}

func (a *Agent) touchPod(p *pod) {
	for _, addr := range p.Addrs {
		a.touch(podKind, addr.String())
	}
}

func (a *Agent) touchObject(name string) {
	for p := range a.selected[name] {
		a.touch(fileKind, name)
		a.touchPod(p)
	}
}

// apply gives the pod other uses.
func (a *Agent) apply(p *pod, uses map[use]bool) {
	for u := range p.uses {
		a.selected.Remove(u.object, p)
		if !uses[u] {
			a.touch(fileKind, u.object)
		}
	}
	for u := range uses {
		a.selected.Add(u.object, p)
		if !p.uses[u] {
			a.touch(fileKind, u.object)
		}
	}
	p.uses = uses
	a.touchPod(p)
}

func (a *Agent) observePod(namespace, name string, after reconcile.Object) {
	key := types.NamespacedName{Namespace: namespace, Name: name}
	last, next := a.pods[key], policyapi.ReadPod(after)
	same := last != nil && next != nil && last.uid == after.GetUID()
	claimed := same && last.claimed
	if claimed {
		next.Addrs = last.Addrs
	}
	if same && last.Equal(next) {
		return
	}
	if last != nil {
		a.forgetPod(last)
	}
	if next != nil {
		a.notePod(&pod{Pod: next, name: key, uid: after.GetUID(), created: after.GetCreationTimestamp().Time, claimed: claimed, forerunner: isForerunner(after)})
	}
}

func (a *Agent) forgetPod(p *pod) {
	a.apply(p, nil)
	delete(a.pods, p.name)
	delete(a.starting, p)
	a.byNamespace.Remove(p.name.Namespace, p)
	for _, addr := range p.Addrs {
		a.byAddress.Remove(addr, p)
	}
}

func (a *Agent) notePod(p *pod) {
	a.pods[p.name] = p
	if len(p.Addrs) == 0 {
		a.starting[p] = true
	}
	a.byNamespace.Add(p.name.Namespace, p)
	for _, addr := range p.Addrs {
		a.byAddress.Add(addr, p)
	}
	a.apply(p, a.selectors.Find(labelindex.Named(p.name.Namespace), p.Labels))
}

// readObject parses only the selectors that the last version lacked.
func readObject(o reconcile.Object, last *object) (*object, error) {
	next := &object{users: map[policyapi.User]labels.Selector{}}
	if o == nil {
		return next, nil
	}
	var err error
	if next.SharedPolicy, err = policyapi.Spec[policyapi.SharedPolicy](o); err != nil {
		return nil, err
	}
	for _, u := range next.Users {
		if next.users[u] = last.users[u]; next.users[u] == nil {
			if next.users[u], err = labels.Parse(u.Pods); err != nil {
				return nil, fmt.Errorf("the selector of %s/%s: %w", u.Namespace, u.Name, err)
			}
		}
	}
	if !fileName.MatchString(o.GetName() + fileSuffix) {
		return nil, errors.New("the controller gives no such name")
	}
	return next, checkRules(next.SharedPolicy)
}

func (a *Agent) observeObject(name string, after reconcile.Object) {
	last := cmp.Or(a.objects[name], &object{})
	next, err := readObject(after, last)
	if err != nil {
		a.log.Error("a malformed SharedPolicy is ignored", "name", name, "error", err)
		return
	}
	a.objects[name] = next
	if after == nil {
		delete(a.objects, name)
	}
	if !last.SameRules(next.SharedPolicy) {
		a.touchObject(name)
		for _, set := range last.Sets() {
			a.citing.Remove(set, name)
		}
		for _, set := range next.Sets() {
			a.citing.Add(set, name)
		}
	}
	changed := map[string]bool{}
	for u := range last.users {
		if _, stays := next.users[u]; !stays {
			a.selectors.Remove(use{name, u})
			changed[u.Namespace] = true
		}
	}
	for u, pods := range next.users {
		if _, known := last.users[u]; !known {
			a.selectors.Add(use{name, u}, labelindex.Selector{Namespaces: labelindex.Named(u.Namespace).AsSelectorPreValidated(), Pods: pods})
			changed[u.Namespace] = true
		}
	}
	for namespace := range changed {
		for p := range a.byNamespace[namespace] {
			if uses := a.selectors.Find(labelindex.Named(namespace), p.Labels); !maps.Equal(uses, p.uses) {
				a.apply(p, uses)
			}
		}
	}
}

func (a *Agent) observeSet(name string, after reconcile.Object) {
	_, known := a.sets[name]
	if after == nil {
		// The pods that enforce it keep its members until they no longer need them.
		delete(a.sets, name)
		return
	}
	a.sets[name] = sync.OnceValues(func() ([]policyapi.Member, error) {
		spec, err := policyapi.Spec[policyapi.AddressSet](after)
		if err != nil {
			return nil, err
		}
		return policyapi.ParseMembers(spec.Members)
	})
	if a.maps.cited[filter.SetID(name)] > 0 {
		a.touch(growKind, name)
		a.touch(shrinkKind, name)
	}
	for object := range a.citing[name] {
		if !known {
			a.touchObject(object)
		} else if len(a.selected[object]) > 0 {
			a.touch(fileKind, object)
		}
	}
}

func (v *view) members(set string) ([]policyapi.Member, error) {
	read := v.sets[set]
	if read == nil {
		return nil, fmt.Errorf("the AddressSet %s has not arrived", set)
	}
	members, err := read()
	if err != nil {
		return nil, fmt.Errorf("the AddressSet %s: %w", set, err)
	}
	return members, nil
}
