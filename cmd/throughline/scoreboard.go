package main

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/throughline/throughline/conformance/engine"
	"github.com/throughline/throughline/reports"
)

func scoreboardCommand() *cobra.Command {
	var out string
	command := &cobra.Command{
		Use:   "scoreboard --out DIR REPORT[=BASELINE]...",
		Short: "Merge the reports of several targets, and set those against the rules on one page; a baseline gives the causes",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			paths, baselines, err := withBaselines(args)
			if err != nil {
				return err
			}
			merged, err := reports.Merge(out, paths...)
			if err != nil {
				return err
			}
			headlines, err := merged.WriteScoreboard(out, engine.ScoreboardRules(), baselines)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(command.OutOrStdout(), "%s\nScoreboard: %s\n", strings.Join(headlines, "\n"), filepath.Join(out, "scoreboard.html"))
			return err
		},
	}
	command.Flags().StringVar(&out, "out", "", "write the merged report and the scoreboard into this `folder`")
	cobra.CheckErr(command.MarkFlagRequired("out"))
	return command
}

// withBaselines returns the reports' paths, and the baseline of each target that was given one.
func withBaselines(args []string) (paths []string, baselines map[string]*reports.Report, err error) {
	baselines = map[string]*reports.Report{}
	for _, arg := range args {
		path, baselinePath, _ := strings.Cut(arg, "=")
		if paths = append(paths, path); baselinePath == "" {
			continue
		}
		report, err := reports.Load(path)
		if err != nil {
			return nil, nil, err
		}
		for _, target := range report.Targets {
			if baselines[target.Name], err = reports.LoadBaseline(baselinePath); err != nil {
				return nil, nil, err
			}
		}
	}
	return paths, baselines, nil
}
