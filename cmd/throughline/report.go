package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/throughline/throughline/conformance/engine"
	"github.com/throughline/throughline/internal/printable"
	"github.com/throughline/throughline/reports"
)

func reportCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "report", Short: "Compare, merge and recheck reports; none of this needs root", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("report needs one of diff, merge, recheck and scoreboard")
		},
	}
	command.AddCommand(diffCommand(), mergeCommand(), recheckCommand(), scoreboardCommand())
	return command
}

func diffCommand() *cobra.Command {
	return &cobra.Command{
		Use: "diff OLD NEW", Short: "Show new failures, fixes and known failures; exit as the run would have with OLD as its baseline", Args: cobra.ExactArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			old, err := engine.LoadBaseline(args[0], nil)
			if err != nil {
				return err
			}
			next, err := reports.Load(args[1])
			if err != nil {
				return err
			}
			for _, line := range next.Objections(old) {
				_, _ = fmt.Fprintln(command.OutOrStdout(), printable.Line(line))
			}
			reports.WriteDiff(command.OutOrStdout(), reports.Diff(old, next), colorful(command.OutOrStdout()))
			return status(next.ExitCode(old))
		},
	}
}

func mergeCommand() *cobra.Command {
	var out, baselinePath string
	command := &cobra.Command{
		Use: "merge --out DIR REPORT...", Short: "Join the reports of shards or of several targets into one; exit with 2 if it is partial", Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			baseline, err := engine.LoadBaseline(baselinePath, nil)
			if err != nil {
				return err
			}
			if baselinePath != "" && reports.Replaces(out, baselinePath) {
				return fmt.Errorf("the merged report would replace its own baseline, %s: write it into another folder", baselinePath)
			}
			merged, err := reports.MergeAgainst(baseline, out, args...)
			if err != nil {
				return err
			}
			merged.Summary(command.OutOrStdout(), out, baseline, colorful(command.OutOrStdout()))
			if baseline != nil {
				return status(merged.ExitCode(baseline))
			}
			if merged.Run != nil && merged.Run.Partial {
				return trouble
			}
			return nil
		},
	}
	command.Flags().StringVar(&out, "out", "", "write the merged report into this `folder`")
	command.Flags().StringVar(&baselinePath, "baseline", "", "show the failures of this `report` as known, and exit with 1 on a regression")
	cobra.CheckErr(command.MarkFlagRequired("out"))
	return command
}

func recheckCommand() *cobra.Command {
	var baselinePath string
	command := &cobra.Command{
		Use: "recheck DIR", Short: "Judge a report's saved histories again, and change nothing", Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			baseline, err := engine.LoadBaseline(baselinePath, nil)
			if err != nil {
				return err
			}
			known, err := builtin()
			if err != nil {
				return err
			}
			dir := args[0]
			if info, err := os.Stat(dir); err == nil && !info.IsDir() {
				dir = filepath.Dir(dir)
			}
			report, err := reports.Load(args[0])
			if err != nil {
				return err
			}
			notRun, err := engine.Recheck(report, dir, known)
			if err != nil {
				return err
			}
			for _, line := range notRun {
				command.PrintErrln("not run:", printable.Line(line))
			}
			report.Summary(command.OutOrStdout(), dir, baseline, colorful(command.OutOrStdout()))
			return status(report.ExitCode(baseline))
		},
	}
	command.Flags().StringVar(&baselinePath, "baseline", "", "fail only on regressions from this `report`")
	return command
}
