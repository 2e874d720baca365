package netns

import (
	"path/filepath"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/objects"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/topology/kubeapi"
)

// addControllerHost gives one of the timeline's controllers a machine beside the nodes, which reaches every pod.
func (w *world) addControllerHost(c timeline.Controller) error {
	via := w.nodes[w.job.Timeline.Nodes[0]]
	ns, err := w.network.AddOutside(via.net)
	if err != nil {
		return err
	}
	for _, name := range w.job.Timeline.Nodes {
		node := w.nodes[name].net
		for family, pods := range node.PodRanges {
			if err := ns.Route(pods, node.Addrs[family]); err != nil {
				return err
			}
		}
	}
	n := &node{gate: kubeapi.NewGate(w.api)}
	if n.machine, err = w.box.NewMachine(c.Host(), ns.Enter); err != nil {
		return err
	}
	n.host = w.addHost(history.Host{Name: c.Host(), Kind: history.Outside, Node: via.Name}, ns, n.machine.Sockets)
	n.variables = map[string]string{
		"KUBECONFIG": filepath.Join(n.machine.Dir, "kubeconfig"), "NODE_IP": ns.Addrs[0].String(), "NODE_IPS": objects.Join(ns.Addrs),
	}
	w.nodes[n.Name] = n
	return w.serveAPI(n)
}
