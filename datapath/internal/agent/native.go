package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/throughline/throughline/datapath/internal/host"
	"github.com/throughline/throughline/datapath/internal/kernel"
	"github.com/throughline/throughline/datapath/internal/metrics"
	"github.com/throughline/throughline/datapath/internal/plan"
)

// native is the project's own Datapath.
type native struct {
	*kernel.Datapath
	*plan.Reconciler
	log *slog.Logger
	// full holds the last reading of the counters of full maps.
	full   map[string]uint64
	sweeps sweeps
}

// Run serves the node with the native datapath until ctx ends. The datapath goes on without it.
func Run(ctx context.Context, options Options, log *slog.Logger) error {
	log = log.With("generation", options.Datapath.Generation)
	return Drive(ctx, options, func() (Datapath, error) { return openNative(options.Datapath, log) }, log)
}

func openNative(config kernel.Config, log *slog.Logger) (Datapath, error) {
	datapath, err := kernel.Open(config, log)
	if err != nil {
		return nil, err
	}
	if err := host.Prepare(); err != nil {
		return nil, errors.Join(err, datapath.Close())
	}
	return Native(datapath, config.Keying(), log)
}

// Native takes over an open datapath, for an agent to drive.
func Native(datapath *kernel.Datapath, keying plan.Keying, log *slog.Logger) (Datapath, error) {
	counters, err := datapath.Counters()
	if err != nil {
		return nil, errors.Join(err, datapath.Close())
	}
	return &native{datapath, plan.NewReconciler(keying, datapath), log, counters.Full, sweeps{maxFlows: datapath.MaxFlows(), last: counters}}, nil
}

func (n *native) Metrics() *prometheus.Registry { return metrics.Registry(&n.State) }

func (n *native) Upkeep(report func(subject string, err error)) (refusing bool) {
	refused := n.full["flows"]
	counters, err := n.Counters()
	report("cannot read the counters", err)
	if err != nil || n.sweeps.due(counters) {
		report("cannot free expired flows", n.Sweep())
	}
	if err == nil {
		n.reportOverflows(counters)
	}
	return n.full["flows"] > refused
}

// reportOverflows logs the maps that packets have found full.
func (n *native) reportOverflows(counters kernel.Counters) {
	for name, effect := range map[string]string{
		"flows":     "all are live, so new ones are dropped; see --max-flows",
		"affinity":  "new clients get no affinity until others expire; see --max-flows",
		"fragments": "datagrams that lacked a fragment were given up",
	} {
		if packets := counters.Full[name] - n.full[name]; packets > 0 {
			n.log.Error(fmt.Sprintf("the %s map is full: %s", name, effect), "packets", packets)
		}
	}
	n.full = counters.Full
}
