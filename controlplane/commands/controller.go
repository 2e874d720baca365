// Package commands builds "throughline controller". It leaves the election of a leader to its caller, because client-go's
// package for that links every informer and client, which a test binary would have to compile and to start.
package commands

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/throughline/throughline/controlplane/cloudapi"
	"github.com/throughline/throughline/controlplane/neg"
	"github.com/throughline/throughline/controlplane/reconcile"
	"github.com/throughline/throughline/controlplane/subset"
)

// Controller returns the command. Its flag --strategy also takes the names of own.
func Controller(elect NewElection, own ...subset.Strategy) *cobra.Command {
	d := subsets{Options: neg.Defaults(), Schedule: neg.DefaultSchedule(), strategies: own}
	cmd := controllerCommand(&cobra.Command{
		Use:   "controller",
		Short: "Keep a subset of the nodes behind each LoadBalancer Service",
		Long: `Watch Nodes, Services and EndpointSlices, and keep a cloud's network endpoint
groups filled with a subset of the nodes for each LoadBalancer Service.`,
		Example: "  throughline controller --kubeconfig cluster.yaml --cloud http://127.0.0.1:8080",
	}, elect, d.build)
	f, o := cmd.Flags(), &d.Options
	f.StringVar(&d.cloud, "cloud", "", "`URL` of the cloud's API")
	f.StringVar(&d.strategy, "strategy", "steady", "how to choose nodes: gke or steady")
	f.StringVar(&o.ClusterID, "cluster-id", "", "tells this cluster's balancers from others (default: the UID of kube-system)")
	f.StringVar(&o.DefaultSubnet, "default-subnet", "", "give nodes of any other subnet groups of their own")
	f.Uint16Var(&o.NodeHealth.Port, "node-health-port", o.NodeHealth.Port, "port of the health check under the Cluster policy; 0 for none")
	f.StringVar(&o.NodeHealth.Path, "node-health-path", o.NodeHealth.Path, "its HTTP path; empty to only connect")
	f.DurationVar(&o.TCPDrain, "tcp-drain", o.TCPDrain, "how long a detached node keeps its TCP flows")
	f.DurationVar(&o.UDPDrain, "udp-drain", o.UDPDrain, "how long a detached node keeps its UDP flows")
	f.BoolVar(&o.KeepDraining, "keep-draining", false, "under the Local policy, keep a draining node while it hosts endpoints")
	f.BoolVar(&o.CancelDetach, "cancel-detach", false, "under the Local policy, let an attach cancel a pending detach")
	f.IntVar(&d.RebalanceBudget, "rebalance-budget", d.RebalanceBudget, "most members that steady moves in one round; 0 for no rebalancing")
	f.DurationVar(&d.RebalanceEvery, "rebalance-every", d.RebalanceEvery, "time between rounds of rebalancing")
	f.DurationVar(&d.Resync, "resync", d.Resync, "time between comparisons of every balancer with the cloud")
	f.DurationVar(&o.Poll, "poll", o.Poll, "time between looks at a pending operation")
	f.DurationVar(&o.RetryMin, "retry-min", o.RetryMin, "first delay after a failure")
	f.DurationVar(&o.RetryMax, "retry-max", o.RetryMax, "longest delay after a failure")
	cmd.AddCommand(gatewayCommand(elect), membersCommand(elect), policyCommand(elect))
	return cmd
}

// subsets has the flags of the subset controller.
type subsets struct {
	Options neg.Options
	neg.Schedule
	cloud, strategy string
	// strategies are those of the program, beside the built-in ones.
	strategies []subset.Strategy
}

func (d *subsets) build(ctx context.Context, config *rest.Config, log *slog.Logger) (c reconcile.Controller, err error) {
	if d.Options.Strategy, err = subset.Named(d.strategy, d.strategies...); err != nil {
		return c, err
	}
	if err := d.checkFlags(); err != nil {
		return c, err
	}
	cloud, err := cloudapi.Dial(d.cloud)
	if err != nil {
		return c, fmt.Errorf("--cloud: %w", err)
	}
	if d.Options.ClusterID == "" {
		if d.Options.ClusterID, err = clusterID(ctx, config); err != nil {
			return c, fmt.Errorf("read the cluster's ID from namespace kube-system: %w", err)
		}
	}
	d.Options.Seed = rand.Uint64()
	return neg.NewWorker(neg.New(loggedCloud{cloud, log}, d.Options), d.Schedule).Controller(), nil
}

func (d *subsets) checkFlags() error {
	o := d.Options
	switch {
	case d.cloud == "":
		return errors.New("--cloud is required: the URL of the cloud's API")
	case o.TCPDrain < 0 || o.UDPDrain < 0 || d.RebalanceBudget < 0:
		return errors.New("--tcp-drain, --udp-drain and --rebalance-budget cannot be negative")
	case d.RebalanceEvery <= 0 || d.Resync <= 0 || o.Poll <= 0 || o.RetryMin <= 0:
		return errors.New("--rebalance-every, --resync, --poll and --retry-min must be positive")
	case o.RetryMax < o.RetryMin || o.RetryMax > 24*time.Hour:
		return fmt.Errorf("--retry-max must be between --retry-min (%s) and 24h, not %s", o.RetryMin, o.RetryMax)
	case o.NodeHealth.Path != "" && (o.NodeHealth.Path[0] != '/' || strings.ContainsAny(o.NodeHealth.Path, " \r\n")):
		return fmt.Errorf("--node-health-path %q is not a path such as /healthz", o.NodeHealth.Path)
	}
	return nil
}

func clusterID(ctx context.Context, config *rest.Config) (string, error) {
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	namespace, err := client.Resource(reconcile.Namespaces.GroupVersionResource).Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	return string(namespace.GetUID()), nil
}

// loggedCloud logs each operation that it starts.
type loggedCloud struct {
	cloudapi.API
	log *slog.Logger
}

func (l loggedCloud) Submit(ctx context.Context, w cloudapi.Write) (cloudapi.Operation, error) {
	op, err := l.API.Submit(ctx, w)
	if err == nil {
		l.log.Info(string(w.Verb), "operation", op.ID, "balancer", w.Balancer, "zone", w.Group.Zone, "endpoints", len(w.Endpoints), "rebalance", w.Rebalance)
	}
	return op, err
}
