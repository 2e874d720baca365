package kind

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/throughline/throughline/conformance/history"
)

// addController makes a place for a controller, on the control plane, which no scenario takes away.
func (w *world) addController(name, manifest string) error {
	m, err := readManifest(manifest)
	if err != nil {
		return err
	}
	n := &node{name: name, machine: w.controlPlane(), workload: m.workload(), folder: m.workload().name}
	if n.gate, err = w.openGate(n.machine, w.controlPlaneAddress(firstControllerPort+len(w.controllers))); err != nil {
		return err
	}
	w.nodes[name], w.controllers, w.pacer.paced = n, append(w.controllers, controller{n, manifest}), append(w.pacer.paced, n.workload)
	return nil
}

type controller struct {
	*node
	manifest string
}

// deployControllers needs the pacer at work, which keeps their pods waiting.
func (w *world) deployControllers() error {
	for _, c := range w.controllers {
		err := w.applyManifest(c.manifest, func(spec *corev1.PodSpec) {
			running(w.job.Builds[c.name], c.folder)(spec)
			spec.NodeSelector = map[string]string{corev1.LabelHostname: c.machine.name}
			spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// addControllerHost gives the history the addresses of the controller's present pod.
func (w *world) addControllerHost(n *node) {
	record := history.Host{Name: n.name, Kind: history.Outside, Node: w.job.Timeline.Nodes[0], Addrs: podAddresses(n.pod)}
	w.recordedHosts = append(w.recordedHosts, record)
	w.book.AddHost(record)
}
