package kind

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	cluster "github.com/throughline/throughline/topology/kind"
	"github.com/throughline/throughline/topology/network"
)

// networkConfig is where a node's container runtime finds the tier's network plugin.
const networkConfig = "/etc/cni/net.d/10-throughline.conflist"

// nodeScript takes a node to the state in which it first saw it.
//
//go:embed node.sh
var nodeScript string

// machine is one of the cluster's nodes, whether the timeline uses it or not.
type machine struct {
	name    string
	process cluster.Process
	net     *network.Host
	// registered is its Node as the job found it.
	registered *corev1.Node
	// stopped means that it has no power, cut no network, and silent no kubelet.
	stopped, cut, silent bool
}

// run runs one of the node's own programs.
func (m *machine) run(command ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return m.process.Run(ctx, nil, command...)
}

func (m *machine) wipe() error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	_, err := m.process.Run(ctx, strings.NewReader(nodeScript), "sh")
	return err
}

// onEach works on all the machines at once.
func (w *world) onEach(work func(*machine) error) error {
	errs := make([]error, len(w.machines))
	var group sync.WaitGroup
	for i, m := range w.machines {
		group.Go(func() {
			if err := work(m); err != nil {
				errs[i] = fmt.Errorf("the node %s: %w", m.name, err)
			}
		})
	}
	group.Wait()
	return errors.Join(errs...)
}

func (w *world) nodeObject(m *machine) *corev1.Node {
	return one[corev1.Node](w.recorder, "Node", "", m.name)
}

// addMachines finds the cluster's nodes, and makes each as good as new.
func (w *world) addMachines() error {
	for _, name := range w.site.Nodes {
		w.machines = append(w.machines, &machine{name: name})
	}
	err := w.onEach(func(m *machine) (err error) {
		m.process, err = w.site.Node(m.name)
		return err
	})
	if err != nil {
		return err
	}
	archives := w.archives()
	err = w.onEach(func(m *machine) error {
		err := w.recorder.await(func() error {
			if m.registered = w.nodeObject(m); m.registered == nil || len(m.registered.Spec.PodCIDRs) < 2 || len(addressesOf(m.registered)) < 2 {
				return pending("has no Node with addresses and pod ranges in both families")
			}
			return nil
		})
		if err != nil {
			return err
		}
		return errors.Join(m.wipe(), w.configureNetwork(m), loadImages(m, archives))
	})
	for _, m := range w.machines {
		if err == nil {
			m.net, err = w.extension.AddNode(m.process.Namespace("net"), addressesOf(m.registered), w.podRanges(m))
		}
	}
	return err
}

func addressesOf(node *corev1.Node) (addrs []netip.Addr) {
	for _, address := range node.Status.Addresses {
		if addr, err := netip.ParseAddr(address.Address); err == nil && address.Type == corev1.NodeInternalIP {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

// podRanges is empty if the pods' network is the target's.
func (w *world) podRanges(m *machine) (ranges []netip.Prefix) {
	for _, text := range m.registered.Spec.PodCIDRs[:w.network.Families] {
		if prefix, err := netip.ParsePrefix(text); err == nil && !w.targetIsNetwork() {
			ranges = append(ranges, prefix)
		}
	}
	return ranges
}

// configureNetwork gives each pod a veth pair and a route. It has no port mapper, since host ports are the target's work.
func (w *world) configureNetwork(m *machine) error {
	if w.targetIsNetwork() {
		return nil
	}
	var ranges, routes []any
	for _, prefix := range w.podRanges(m) {
		everything, _ := prefix.Addr().Prefix(0) // zero bits fit any address
		ranges, routes = append(ranges, []fields{{"subnet": prefix}}), append(routes, fields{"dst": everything})
	}
	config, err := json.Marshal(fields{"cniVersion": "0.4.0", "name": "throughline", "plugins": []fields{{
		"type": "ptp", "ipam": fields{"type": "host-local", "dataDir": "/run/cni-addresses", "ranges": ranges, "routes": routes},
	}}})
	if old, _ := os.ReadFile(m.process.Path(networkConfig)); err != nil || slices.Equal(old, config) { // there may be none
		return err
	}
	// containerd looks again when a file in that folder is renamed, but not when one only appears.
	draft := m.process.Path(networkConfig + ".draft")
	return errors.Join(os.MkdirAll(m.process.Path("/etc/cni/net.d"), 0o755), os.WriteFile(draft, config, 0o644), os.Rename(draft, m.process.Path(networkConfig)))
}

func (w *world) awaitReady(m *machine) error {
	return w.recorder.await(func() error {
		if node := w.nodeObject(m); node == nil || !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		}) {
			return pending("has the node %s not ready", m.name)
		}
		return nil
	})
}

// register gives the machine a new Node that no cloud has taken in. No Node can lose its provider's ID.
func (w *world) register(m *machine) error {
	if err := w.unregister(m); err != nil {
		return err
	}
	old := m.registered
	return w.write(http.MethodPost, "/api/v1/nodes", &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: m.name, Labels: ownLabels(old), Annotations: old.Annotations},
		Spec:       corev1.NodeSpec{PodCIDR: old.Spec.PodCIDR, PodCIDRs: old.Spec.PodCIDRs},
		Status:     old.Status,
	})
}

// cloudLabels are those that a cloud gives a Node.
var cloudLabels = []string{corev1.LabelTopologyZone, "operation.gke.io/type"}

// ownLabels leaves out what a cloud adds, and the mark that keeps a control plane from being a balancer's member.
func ownLabels(node *corev1.Node) map[string]string {
	labels := map[string]string{}
	for key, value := range node.Labels {
		if key != corev1.LabelNodeExcludeBalancers && !slices.Contains(cloudLabels, key) {
			labels[key] = value
		}
	}
	return labels
}

func (w *world) unregister(m *machine) error {
	return unlessMissing(scenarioAPI{w}.Delete("v1", "Node", "", m.name))
}

// setKubelet stops or starts the machine's kubelet. Its pods run on.
func (m *machine) setKubelet(running bool) (err error) {
	if m.silent == running {
		m.silent = !running
		_, err = m.run("systemctl", map[bool]string{false: "stop", true: "start"}[running], "kubelet")
	}
	return err
}
