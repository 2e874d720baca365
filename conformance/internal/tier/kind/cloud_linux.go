package kind

import (
	"errors"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/live"
	"github.com/throughline/throughline/conformance/internal/provider"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/controlplane/cloudapi"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/topology/network"
)

// addCloud builds what a timeline's cloud needs. A late node has no kubelet and no Node until it joins.
func (w *world) addCloud() (err error) {
	t := &w.job.Timeline
	if t.Cloud == nil {
		return nil
	}
	nodes := map[string]*network.Host{}
	for name, n := range w.nodes {
		nodes[name] = n.net
		if t.IsLate(name) {
			w.deferred[name] = []timeline.Action{}
			if err := n.machine.setKubelet(false); err != nil {
				return err
			}
			err = w.unregister(n.machine)
		} else if n.machine.registered.Spec.ProviderID != "" {
			err = w.register(n.machine)
		}
		if err != nil {
			return err
		}
	}
	if w.cloud, err = live.NewCloud(w.job, w.Now, w.network, w.probes, nodes); err != nil {
		return err
	}
	flags, err := provider.ControllerFlags(w.job)
	if err != nil {
		return err
	}
	w.job.Builds[history.CloudHost] = runner.Build{
		Name: provider.ControllerName(w.job), Command: append([]string{runner.ControllerRole, "--kubeconfig=$(KUBECONFIG)"}, flags...),
	}
	if err := w.addController(history.CloudHost, "subsets.yaml"); err != nil {
		return err
	}
	return w.serve(w.controlPlane(), w.controlPlaneAddress(cloudPort), cloudapi.Handler(renamed(w.cloud, w.recorder.names)))
}

// advanceCloud lets the cloud's time catch up with the world's, and records what that changed.
func (w *world) advanceCloud(h *history.History) error {
	if w.cloud == nil {
		return nil
	}
	changed, err := w.cloud.Advance(h, w.Now())
	w.recorder.add(changed...)
	return err
}

// gateway returns the host by way of which an outside host reaches load balancer addresses.
func (w *world) gateway(o timeline.Outside) *network.Host {
	if o.Via == "" {
		return w.cloud.Active()
	}
	return w.nodes[o.Via].net
}

// onCloud performs an action that needs a cloud.
func (w *world) onCloud(a timeline.Action) error {
	switch {
	case a.PutNode != nil:
		return w.putNode(*a.PutNode)
	case a.CloudFaults != nil:
		w.cloud.Misbehave(*a.CloudFaults)
		return nil
	case a.StartController:
		w.cloud.ControllerStarts()
		return w.Start(history.CloudHost, history.CloudHost)
	case a.StopController:
		return w.Stop(history.CloudHost, true)
	case !a.Failover:
		return errors.New("the cloud does not know this action")
	}
	var clients []*network.Host
	for _, o := range w.job.Timeline.Outside {
		if o.Via == "" {
			clients = append(clients, w.hosts[o.Name].net)
		}
	}
	return w.cloud.Failover(clients)
}

// postpone keeps back what concerns the pods of a node that has not joined, which are its canary's.
func (w *world) postpone(a timeline.Action) bool {
	for node, actions := range w.deferred {
		if a.AddPod != nil && a.AddPod.Node == node || a.PutSlice != nil && slices.ContainsFunc(a.PutSlice.Endpoints, func(e timeline.Endpoint) bool {
			return slices.ContainsFunc(actions, func(kept timeline.Action) bool { return kept.AddPod != nil && kept.AddPod.Name == e.Pod })
		}) {
			w.deferred[node] = append(actions, a)
			return true
		}
	}
	return false
}

// putNode does what a cloud's own controllers and an operator would: it takes the node in, and cordons it to drain.
func (w *world) putNode(state timeline.NodeState) error {
	m := w.nodes[state.Name].machine
	actions, joins := w.deferred[state.Name]
	if delete(w.deferred, state.Name); joins {
		if err := w.register(m); err != nil {
			return err
		}
	}
	state.Name = m.name
	wanted := w.book.CloudNode(state, m.net.PodRanges)
	labels := fields{}
	for _, key := range cloudLabels {
		if labels[key] = nil; wanted.Labels[key] != "" {
			labels[key] = wanted.Labels[key]
		}
	}
	err := w.write(http.MethodPatch, nodePath(m.name), fields{
		"metadata": fields{"labels": labels}, "spec": fields{"providerID": wanted.Spec.ProviderID, "unschedulable": wanted.Spec.Unschedulable},
	})
	if err != nil {
		return err
	}
	if err := w.setReady(m, !state.NotReady); err != nil {
		return err
	}
	for _, a := range actions {
		if err := w.Do(a); err != nil {
			return err
		}
	}
	return nil
}

// setReady stops the kubelet of a node that is not to be ready. Kubernetes would take most of a minute to notice that, and is told.
func (w *world) setReady(m *machine, ready bool) error {
	if ready != m.silent {
		return nil
	}
	if err := m.setKubelet(ready); err != nil {
		return err
	}
	if ready {
		return w.awaitReady(m)
	}
	return w.write(http.MethodPatch, nodePath(m.name)+"/status", fields{"status": fields{"conditions": []corev1.NodeCondition{{
		Type: corev1.NodeReady, Status: corev1.ConditionFalse, Reason: "KubeletStopped", LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now(),
	}}}})
}
