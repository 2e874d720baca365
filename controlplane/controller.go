// Package controlplane has the commands of the cluster-level controllers. [Command] and
// [SubsetCommand] take further strategies.
//
// It is not a promised API.
package controlplane

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/throughline/throughline/controlplane/cloudapi"
	"github.com/throughline/throughline/controlplane/internal/driver"
	"github.com/throughline/throughline/controlplane/neg"
	"github.com/throughline/throughline/controlplane/subset"
)

// Command returns "throughline controller". Its flag --strategy also takes the names of own.
func Command(own ...subset.Strategy) *cobra.Command {
	d := driver.Subsets{Options: neg.Defaults(), Schedule: neg.DefaultSchedule()}
	var kubeconfig, cloud, strategy string
	cmd := &cobra.Command{
		Use:   "controller",
		Short: "Keep a subset of the nodes behind each LoadBalancer Service",
		Long: `Watch Nodes, Services and EndpointSlices, and keep a cloud's network endpoint
groups filled with a subset of the nodes for each LoadBalancer Service.`,
		Example: "  throughline controller --kubeconfig cluster.yaml --cloud http://127.0.0.1:8080",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if d.Options.Strategy, err = subset.Named(strategy, own...); err != nil {
				return err
			}
			if err := checkFlags(d); err != nil {
				return err
			}
			if cloud == "" {
				return errors.New("--cloud is required: the URL of the cloud's API")
			}
			if d.Cloud, err = cloudapi.Dial(cloud); err != nil {
				return fmt.Errorf("--cloud: %w", err)
			}
			if d.Cluster, err = clusterConfig(kubeconfig); err != nil {
				return err
			}
			d.Options.Seed = rand.Uint64()
			d.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			return d.Run(ctx)
		},
	}
	f, o := cmd.Flags(), &d.Options
	f.StringVar(&kubeconfig, "kubeconfig", "", "the cluster's kubeconfig `file` (default: the pod's service account)")
	f.StringVar(&cloud, "cloud", "", "`URL` of the cloud's API")
	f.StringVar(&strategy, "strategy", "steady", "how to choose nodes: gke or steady")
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
	cmd.AddCommand(gatewayCommand(), membersCommand(), policyCommand())
	return cmd
}

func checkFlags(d driver.Subsets) error {
	o := d.Options
	switch {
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

// clusterConfig never falls back on the user's own kubeconfig.
func clusterConfig(path string) (*rest.Config, error) {
	if path == "" {
		config, err := rest.InClusterConfig()
		if err != nil {
			return nil, fmt.Errorf("--kubeconfig is required outside a pod: %w", err)
		}
		return config, nil
	}
	config, err := clientcmd.BuildConfigFromFlags("", path)
	if err != nil {
		return nil, fmt.Errorf("--kubeconfig: %w", err)
	}
	return config, nil
}
