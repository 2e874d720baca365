package main

import (
	"encoding/json"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/throughline/throughline/conformance/engine"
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
	command := &cobra.Command{
		Use: "list", Short: "List the scenarios, the features that a target can declare, or the rules", Args: cobra.NoArgs,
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
			all, err := listScenarios(selection)
			if err == nil && save != "" {
				err = saveTimelines(selection, save)
			}
			if err != nil {
				return err
			}
			return show(command.OutOrStdout(), asJSON, all, func(s listed) string { return s.Name + "\t" + s.Description })
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON, with each scenario's labels and needs")
	command.Flags().BoolVar(&features, "features", false, "list the features, and whether Kubernetes requires each")
	command.Flags().BoolVar(&rules, "rules", false, "list the rules, and whether Kubernetes or only Throughline asks for each")
	command.Flags().StringVar(&save, "save", "", "also write each scenario's timeline into this `folder`, for run --timeline")
	command.MarkFlagsMutuallyExclusive("features", "rules", "save")
	addSelectionFlags(command, &selection)
	return command
}

func listFeatures() []listedFeature {
	var all []listedFeature
	for _, f := range timeline.Features() {
		all = append(all, listedFeature{Name: f, Description: f.About(), Optional: f.Optional()})
	}
	return all
}

func listScenarios(selection engine.Selection) ([]listed, error) {
	cases, err := builtin()
	if err != nil {
		return nil, err
	}
	chosen, err := selection.Choose(cases)
	all := []listed{}
	for _, c := range chosen.Cases {
		t, _ := c.Scenario.Timeline() // builtin has looked
		all = append(all, listed{Name: c.Name, Description: t.Description, Labels: c.Labels(), Needs: append([]timeline.Feature{}, t.Needs()...), Reports: t.Reports})
	}
	return all, err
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
