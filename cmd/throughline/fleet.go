package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/throughline/throughline/controlplane/subset"
	"github.com/throughline/throughline/sim/fleet"
)

func fleetCommand() *cobra.Command {
	var o fleet.Options
	var strategy string
	command := &cobra.Command{
		Use:   "fleet",
		Short: "Simulate a day of node churn in a very large cluster",
		Long: `Run the subset controller against the simulated cloud in virtual time, while every node is replaced
once a day, and hold connections through the real balancer program. With --flows 0 it needs no root.`,
		Example: "  throughline fleet\n  throughline fleet --nodes 1000 --services 100 --strategy gke --flows 0",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if o.Strategy, err = subset.Named(strategy); err != nil {
				return err
			}
			began := time.Now()
			result, err := fleet.Run(command.Context(), o)
			if err != nil {
				return err
			}
			if _, err := fmt.Fprint(command.OutOrStdout(), describeFleet(result, time.Since(began))); err != nil {
				return err
			}
			return status(min(len(result.Violations), 1))
		},
	}
	flags := command.Flags()
	flags.IntVar(&o.Nodes, "nodes", 15000, "the number of nodes by day, in three zones")
	flags.IntVar(&o.Services, "services", 1000, "the number of LoadBalancer Services")
	flags.DurationVar(&o.Duration, "duration", 24*time.Hour, "how much virtual time passes")
	flags.StringVar(&strategy, "strategy", "steady", "how to choose nodes: gke or steady")
	flags.IntVar(&o.Flows, "flows", 1000, "the number of connections that are held through the balancer")
	flags.Uint64Var(&o.Seed, "seed", 1, "the seed, `N`, of failures and of the cloud's timing")
	return command
}

func describeFleet(r fleet.Result, took time.Duration) string {
	var text strings.Builder
	fmt.Fprintf(&text, "Time:     %s in %.1fs, %.0f times real time\n", r.Duration, took.Seconds(), r.Duration.Seconds()/took.Seconds())
	fmt.Fprintf(&text, "Churn:    %d nodes joined, %d drained, %d failed; %d restarts of the controller\n", r.Joined, r.Drained, r.Failed, r.Restarts)
	fmt.Fprintf(&text, "Cloud:    %d operations; %d members attached, %d detached, %d of those to even out load\n", r.Operations, r.Attached, r.Detached, r.Rebalanced)
	fmt.Fprintf(&text, "Traffic:  %d packets; %d connections outlasted their node's drain\n", r.Packets, r.Ended)
	for _, v := range r.Violations {
		fmt.Fprintf(&text, "FAIL %s, %d times, first at %s: %s\n", v.Promise, v.Count, v.At.Round(time.Second), v.Message)
	}
	if len(r.Violations) == 0 {
		text.WriteString("Every promise was kept.\n")
	}
	return text.String()
}
