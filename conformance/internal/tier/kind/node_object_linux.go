package kind

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/throughline/throughline/scenarios/timeline"
)

func (m *machine) ref() timeline.ObjectRef {
	return timeline.ObjectRef{APIVersion: "v1", Kind: "Node", Name: m.name}
}

// object is nil while the machine has no Node.
func (m *machine) object() *corev1.Node {
	return one[corev1.Node](m.machines.api.cache, "Node", "", m.name)
}

func isNodeReady(node *corev1.Node) bool {
	return node != nil && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

func (m *machine) awaitReady() error {
	return m.machines.api.await(func() error {
		if !isNodeReady(m.object()) {
			return pending("has the node %s not ready", m.name)
		}
		return nil
	})
}

// register gives the machine a new Node that no cloud has taken in. No Node can lose its provider's ID.
func (m *machine) register() error {
	if err := m.unregister(); err != nil {
		return err
	}
	old := m.registered
	return m.machines.api.create(&corev1.Node{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Node"},
		ObjectMeta: metav1.ObjectMeta{Name: m.name, Labels: ownLabels(old), Annotations: old.Annotations},
		Spec:       corev1.NodeSpec{PodCIDR: old.Spec.PodCIDR, PodCIDRs: old.Spec.PodCIDRs},
		Status:     old.Status,
	})
}

// ownLabels leaves out the mark that keeps a control plane from being a balancer's member.
func ownLabels(node *corev1.Node) map[string]string {
	labels := maps.Clone(node.Labels)
	delete(labels, corev1.LabelNodeExcludeBalancers)
	return labels
}

func (m *machine) unregister() error {
	m.changed = true
	return m.machines.api.remove(m.ref(), metav1.DeleteOptions{})
}

// describe does what a cloud's own controllers and an operator would: it takes the node in, labels it, and cordons it to drain.
func (m *machine) describe(wanted *corev1.Node) error {
	if m.object() == nil {
		if err := m.register(); err != nil {
			return err
		}
	}
	labels, patched := maps.Clone(wanted.Labels), fields{}
	maps.DeleteFunc(labels, func(key, _ string) bool { return key == corev1.LabelHostname || key == corev1.LabelOSStable })
	for key := range m.labels {
		patched[key] = nil
	}
	for key, value := range labels {
		patched[key] = value
	}
	spec := fields{"unschedulable": wanted.Spec.Unschedulable}
	if prefix, found := strings.CutSuffix(wanted.Spec.ProviderID, wanted.Name); found {
		spec["providerID"] = prefix + m.name
	}
	if len(patched) > 0 || m.changed {
		m.labels, m.changed = labels, true
		if err := m.machines.api.patch(m.ref(), fields{"metadata": fields{"labels": patched}, "spec": spec}); err != nil {
			return err
		}
	}
	return m.setReady(isNodeReady(wanted))
}

// setReady stops the kubelet of a node that is not to be ready. Kubernetes would take most of a minute to notice that, and is told.
func (m *machine) setReady(ready bool) error {
	if ready != m.kubeletStopped {
		return nil
	}
	if err := m.setKubelet(ready); err != nil {
		return err
	}
	if ready {
		return m.awaitReady()
	}
	return m.machines.api.patch(m.ref(), fields{"status": fields{"conditions": []corev1.NodeCondition{{
		Type: corev1.NodeReady, Status: corev1.ConditionFalse, Reason: "KubeletStopped", LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now(),
	}}}}, "status")
}
