package datapath

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/throughline/throughline/datapath/internal/cni"

	"github.com/prometheus/common/expfmt"
	"github.com/spf13/cobra"

	"github.com/throughline/throughline/datapath/internal/kernel"
	"github.com/throughline/throughline/datapath/internal/metrics"
	"github.com/throughline/throughline/datapath/internal/plan"
	"github.com/throughline/throughline/datapath/policy"
)

// stateCommands work on pinned state, and need no running agent.
func stateCommands(bpffs, policyDir *string, folders *cni.Folders) []*cobra.Command {
	reading := func(name, short string, describe func(*bytes.Buffer, *kernel.State) error) *cobra.Command {
		return &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, SilenceUsage: true, RunE: func(cmd *cobra.Command, _ []string) error {
			state, err := kernel.OpenState(*bpffs)
			if err != nil {
				return err
			}
			var out bytes.Buffer
			if err := errors.Join(describe(&out, state), state.Close()); err != nil {
				return err
			}
			_, err = out.WriteTo(cmd.OutOrStdout())
			return err
		}}
	}
	return []*cobra.Command{
		reading("services", "List the frontends and their backends", describeServices),
		reading("flows", "List the tracked flows", describeFlows),
		reading("usage", "Count the entries of each map", describeUsage),
		reading("metrics", "Print the metrics in Prometheus's text format", describeMetrics),
		reading("prepare-downgrade", "List the Services that generation v1 cannot express; this changes nothing", describeDowngrade),
		reading("policies", "List the network policies in force, and the pods that they apply to", func(out *bytes.Buffer, _ *kernel.State) error {
			text, err := policy.Describe(*bpffs, *policyDir)
			out.WriteString(text)
			return err
		}),
		cleanupCommand(bpffs, policyDir, folders),
	}
}

func cleanupCommand(bpffs, policyDir *string, folders *cni.Folders) *cobra.Command {
	var policyOnly bool
	cmd := &cobra.Command{
		Use: "cleanup", Short: "Detach the programs and remove all state, which ends every flow", Args: cobra.NoArgs, SilenceUsage: true,
		RunE: func(*cobra.Command, []string) error {
			if policy.Enforced(*bpffs) {
				if err := policy.Cleanup(*bpffs, *policyDir); err != nil {
					return err
				}
			}
			if policyOnly {
				return nil
			}
			if err := kernel.Cleanup(*bpffs); err != nil {
				return err
			}
			return folders.Uninstall()
		},
	}
	cmd.Flags().BoolVar(&policyOnly, "policy", false, "lift the network policies only, and leave the proxy serving")
	return cmd
}

func describeServices(out *bytes.Buffer, state *kernel.State) error {
	table, err := state.Table()
	for _, f := range slices.SortedFunc(maps.Keys(table), func(a, b plan.Frontend) int {
		return cmp.Or(cmp.Compare(table[a].Owner.Name, table[b].Owner.Name), a.Compare(b))
	}) {
		e := table[f]
		fmt.Fprintf(out, "%s %s %s backends=%s", e.Owner.Name, f, e.Kind, joinBackends(e.Inside.Active))
		if len(e.Inside.Draining) > 0 {
			fmt.Fprintf(out, " draining=%s", joinBackends(e.Inside.Draining))
		}
		if e.Outside.Local != e.Inside.Local {
			fmt.Fprintf(out, " outside=%s", joinBackends(e.Outside.Active))
		}
		if e.Sources.Restricted {
			fmt.Fprintf(out, " sources=%s", join(e.Sources.Ranges))
		}
		if e.Affinity.Timeout > 0 {
			fmt.Fprintf(out, " affinity=%s", e.Affinity.Timeout)
		}
		out.WriteByte('\n')
	}
	return err
}

func joinBackends(backends []plan.Backend) string {
	addrs := make([]fmt.Stringer, len(backends))
	for i, b := range backends {
		addrs[i] = b.Addr
	}
	return join(addrs)
}

func join[T fmt.Stringer](items []T) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = item.String()
	}
	return cmp.Or(strings.Join(texts, ","), "none")
}

func describeFlows(out *bytes.Buffer, state *kernel.State) error {
	flows, err := state.Flows()
	for _, f := range flows {
		fmt.Fprintf(out, "%s %s -> %s as %s -> %s %s idle=%s\n", f.Protocol, f.Client, f.Frontend, f.Source, f.Backend, f.Stage, f.Idle.Truncate(time.Second))
	}
	return err
}

func describeUsage(out *bytes.Buffer, state *kernel.State) error {
	usage, err := state.Usage()
	for _, u := range usage {
		fmt.Fprintln(out, u.Name, u.Entries)
	}
	return err
}

func describeMetrics(out *bytes.Buffer, state *kernel.State) error {
	families, err := metrics.Registry(state).Gather()
	for _, family := range families {
		_, failed := expfmt.MetricFamilyToText(out, family)
		err = errors.Join(err, failed)
	}
	return err
}

func describeDowngrade(out *bytes.Buffer, state *kernel.State) error {
	table, err := state.Table()
	found := plan.Inexpressible(table)
	for _, owner := range slices.Sorted(maps.Keys(found)) {
		fmt.Fprintf(out, "%s treats protocols differently on %s: v1 would mix their backends\n", owner, join(found[owner]))
	}
	return err
}
