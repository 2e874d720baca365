package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/throughline/throughline/conformance/engine"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios/manifests"
)

func measureCommand() *cobra.Command {
	var m engine.Measuring
	var paths []string
	var baseline string
	command := &cobra.Command{
		Use:   "measure --target TARGET...",
		Short: "Time proxies side by side, against the number of Services",
		Long: `Measure each target's start, its changes, the gap at its restart, connection set-up, throughput, CPU and
memory. It needs root on Linux, and a machine that is doing nothing else.

` + targetsHelp,
		Example: "  throughline measure --target kube-proxy:1.34.3 --target kube-proxy:1.34.3,mode=nftables --services 10,1000",
		RunE: func(command *cobra.Command, further []string) (err error) {
			if m.Targets = append(m.Targets, further...); len(m.Targets) == 0 {
				m.Targets = []string{"native"}
			}
			if baseline != "" && reports.Replaces(m.Out, baseline) {
				return fmt.Errorf("the run would replace its own baseline, %s: copy that elsewhere, or write the report into another folder", baseline)
			}
			if m.Baseline, err = engine.LoadBaseline(baseline, nil); err != nil {
				return err
			}
			if err := loadServices(command, paths, &m); err != nil {
				return err
			}
			m.Sizes, m.Say = slices.Compact(slices.Sorted(slices.Values(m.Sizes))), func(text string) { command.PrintErrln(text) }
			report, err := engine.Measure(command.Context(), m)
			if err != nil {
				return err
			}
			report.Summary(command.OutOrStdout(), m.Out, nil, colorful(command.OutOrStdout()))
			return status(report.ExitCode(nil))
		},
	}
	flags := command.Flags()
	flags.StringArrayVar(&m.Targets, "target", nil, "a `target` to measure; may be repeated (default native)")
	flags.IntSliceVar(&m.Sizes, "services", []int{10, 100, 1000}, "the `numbers` of generated Services")
	addManifestsFlag(command, &paths, "in place of generated ones, the Services")
	flags.IntVar(&m.Changes, "changes", 15, "time `N` changes for each target and size; the p99 of fewer than 100 is their longest")
	flags.StringVar(&baseline, "baseline", "", "fail on a slowdown, beyond noise, from this `report` of an earlier measure")
	flags.StringVar(&m.Out, "out", "out", "write the report into this `folder`")
	command.MarkFlagsMutuallyExclusive("services", "manifests")
	return command
}

// loadServices lets the Service that is probed take the place of one of the user's.
func loadServices(command *cobra.Command, paths []string, m *engine.Measuring) error {
	cluster, err := loadManifests(command, paths)
	if cluster == nil {
		return err
	}
	survey := cluster.Survey()
	count := len(survey.Meeting(manifests.Demand{}))
	if count == 0 {
		return errors.New("no proxy carries the traffic of any of these Services")
	}
	m.Sizes, m.Load = []int{count}, func(services int) []json.RawMessage {
		objects, _ := survey.Ballast(services-1, false)
		return objects
	}
	return nil
}
