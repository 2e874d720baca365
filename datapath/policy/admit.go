package policy

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/throughline/throughline/controlplane/reconcile"
	"github.com/throughline/throughline/datapath/internal/cni"
)

// Admit takes the network plugin's word for a new pod's addresses, which its object will have only once it runs.
// It returns the keys to plan, and nil once the pod's rules are in force. It may be called any number of times.
func (a *Agent) Admit(arrival cni.Pod) ([]reconcile.Key, error) {
	p := a.pods[types.NamespacedName{Namespace: arrival.Namespace, Name: arrival.Name}]
	switch {
	case !a.started:
		return nil, errors.New("the agent waits for the first full list from the Kubernetes API")
	case p == nil || arrival.UID != "" && string(p.uid) != arrival.UID:
		return nil, errors.New("the agent has not seen the pod's object, and so cannot tell its network policies")
	case !a.complete && p.forerunner:
		return nil, nil
	case !a.complete:
		return nil, errors.New("network policy waits for `throughline controller policy` to have run")
	}
	keys := a.collect(func() { a.claim(p, arrival.Addrs) })
	for _, addr := range arrival.Addrs {
		if a.routes[addr] == 0 {
			return keys, fmt.Errorf("network policy cannot protect %s, which has no route to a device of its own", addr)
		}
		if a.owed[reconcile.Key{Kind: podKind, Name: addr.String()}] {
			return keys, fmt.Errorf("the rules for %s are not in force yet", addr)
		}
	}
	return keys, nil
}

// claim gives the pod the addresses, and takes them from any pod that was refused with them.
func (a *Agent) claim(p *pod, addrs []netip.Addr) {
	if p.claimed && slices.Equal(p.Addrs, addrs) {
		return
	}
	for _, addr := range addrs {
		for other := range a.byAddress[addr] {
			other.claimed = false
		}
	}
	a.forgetPod(p)
	p.Addrs, p.claimed = addrs, true
	a.notePod(p)
}

// isForerunner reports whether a pod tolerates Taint by name, as the controller's must, which has to start before any policy is known.
func isForerunner(pod reconcile.Object) bool {
	tolerations, _, _ := unstructured.NestedFieldNoCopy(pod.Object, "spec", "tolerations")
	list, _ := tolerations.([]any)
	return slices.ContainsFunc(list, func(toleration any) bool {
		fields, _ := toleration.(map[string]any)
		return fields["key"] == Taint
	})
}
