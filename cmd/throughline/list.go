package main

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/throughline/throughline/conformance/engine"
	"github.com/throughline/throughline/internal/printable"
	"github.com/throughline/throughline/scenarios/timeline"
)

// listed is a scenario in the JSON listing.
type listed struct {
	Name        string             `json:"name"`
	Description string             `json:"description"`
	Labels      []string           `json:"labels"`
	Needs       []timeline.Feature `json:"needs"`
	Reports     []string           `json:"reports,omitempty"`
}

// listedFeature is a feature in the JSON listing.
type listedFeature struct {
	Name        timeline.Feature `json:"name"`
	Description string           `json:"description"`
	Optional    bool             `json:"optional"`
}

func listCommand() *cobra.Command {
	var asJSON, features, rules bool
	var selection engine.Selection
	var save string
	var options engine.Options
	var paths []string
	command := &cobra.Command{
		Use: "list", Short: "List the scenarios, those that a review would run, the features that a target can declare, or the rules", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if rules {
				return show(command.OutOrStdout(), asJSON, engine.Rules(), func(r engine.Rule) string {
					return fmt.Sprintf("%s\t%s\t%s\t%s", r.ID, r.Promise, r.Basis, r.Text)
				})
			}
			if features {
				return show(command.OutOrStdout(), asJSON, listFeatures(), func(f listedFeature) string {
					return fmt.Sprintf("%s\t%s\t%s", f.Name, map[bool]string{false: "required", true: "optional"}[f.Optional], f.Description)
				})
			}
			cases, remarks, err := listCases(command, options, paths, selection)
			if err == nil && save != "" {
				err = saveTimelines(cases, save)
			}
			if err == nil {
				err = show(command.OutOrStdout(), asJSON, describeCases(cases), func(s listed) string { return s.Name + "\t" + s.Description })
			}
			for _, remark := range remarks {
				if asJSON {
					command.PrintErrln(printable.Line(remark))
				} else {
					_, _ = fmt.Fprintln(command.OutOrStdout(), printable.Line(remark))
				}
			}
			return err
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON, with each scenario's labels and needs")
	command.Flags().BoolVar(&features, "features", false, "list the features, and whether Kubernetes requires each")
	command.Flags().BoolVar(&rules, "rules", false, "list the rules, and whether Kubernetes or only Throughline asks for each")
	command.Flags().StringVar(&save, "save", "", "also write each scenario's timeline into this `folder`, for run --timeline")
	command.MarkFlagsMutuallyExclusive("features", "rules", "save")
	addSelectionFlags(command, &selection)
	addReviewFlags(command, &options, &paths)
	return command
}

func listFeatures() []listedFeature {
	var all []listedFeature
	for _, f := range timeline.Features() {
		all = append(all, listedFeature{Name: f, Description: f.About(), Optional: f.Optional()})
	}
	return all
}

// listCases returns the catalog's or, with the flags of a review, its cases and its preview.
func listCases(command *cobra.Command, options engine.Options, paths []string, selection engine.Selection) (cases []engine.Case, remarks []string, err error) {
	r, err := previewReview(command, options, paths, selection)
	if r != nil && err == nil {
		return slices.Concat(r.Services, r.Catalog), r.Preview(), nil
	}
	if err == nil {
		cases, err = builtin()
	}
	if err != nil {
		return nil, nil, err
	}
	chosen, err := selection.Choose(cases)
	return chosen.Cases, nil, err
}

func describeCases(cases []engine.Case) []listed {
	all := []listed{}
	for _, c := range cases {
		t, _ := c.Scenario.Timeline() // whoever made the case has looked
		all = append(all, listed{Name: c.Name, Description: t.Description, Labels: c.Labels(), Needs: append([]timeline.Feature{}, t.Needs()...), Reports: t.Reports})
	}
	return all
}

func show[T any](w io.Writer, asJSON bool, items []T, row func(T) string) error {
	if asJSON {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(items)
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, item := range items {
		_, _ = fmt.Fprintln(table, row(item)) // Flush reports a failure
	}
	return table.Flush()
}
