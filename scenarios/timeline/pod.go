package timeline

import "cmp"

// PodLabels replaces a pod's labels.
type PodLabels struct {
	Pod    string            `json:"pod"`
	Labels map[string]string `json:"labels,omitempty"`
}

// In returns the pod's namespace.
func (p Pod) In() string { return cmp.Or(p.Namespace, Namespace) }

// checkIdentity checks what policies select a pod by.
func (p Pod) checkIdentity() error {
	return first(checkName("namespace", p.In()), checkLabels(p.Labels), checkPorts(p.Ports))
}

func (v *validator) labelPod(l PodLabels) error {
	h, err := v.host(l.Pod, podHost)
	if err == nil && h.deleted {
		return errDeleted(l.Pod)
	}
	return first(err, checkLabels(l.Labels))
}
