package world

import (
	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/scenarios/timeline"
)

// neighbour names the host beyond the cluster that bystanders send to.
const neighbour = timeline.ReservedPrefix + "outside"

// mostOutsideHosts leaves room in the address plan for the neighbour, beside balancers and controllers.
const mostOutsideHosts = 240

// ServeBystanders implements runner.World.
func (w *World) ServeBystanders(node string) (hosts []string, err error) {
	listen := func(name string, host Host) error {
		listening, can := host.(Listening)
		if !can {
			return nil
		}
		hosts = append(hosts, name)
		_, err := listening.Listen(name, runner.BystanderPorts())
		return err
	}
	if err := listen(node, w.nodes.byName[node].Node); err != nil {
		return nil, err
	}
	surrounded, can := w.substrate.(Surrounded)
	if !can || len(w.job.Timeline.Outside) > mostOutsideHosts {
		return hosts, nil
	}
	host, err := surrounded.AddNeighbour()
	if err != nil {
		return nil, err
	}
	w.hosts.add(history.Host{Name: neighbour, Kind: history.Outside, Node: node}, host)
	err = listen(neighbour, host)
	return hosts, err
}
