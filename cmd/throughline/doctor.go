package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/throughline/throughline/conformance/engine"
	"github.com/throughline/throughline/internal/printable"
)

func doctorCommand() *cobra.Command {
	var options engine.Options
	var paths []string
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Say what this machine lacks to test a target, and how to mend it",
		Long:  "Try out everything that a run needs, inside a sandbox. The exit status is 2 if a run could not start.\n\n" + targetsHelp,
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			preview, err := previewReview(command, options, paths, engine.Selection{})
			if err != nil {
				return err
			}
			all, err := engine.Doctor(command.Context(), options)
			if err != nil {
				return err
			}
			var outcome error
			lines := []string{"system\t" + engine.Kernel()}
			for _, d := range all {
				switch {
				case d.Problem == "":
					lines = append(lines, "ok\t"+d.Subject)
				case d.Optional:
					lines = append(lines, fmt.Sprintf("limited\t%s: %s", d.Subject, printable.Line(d.Problem)))
				default:
					lines, outcome = append(lines, fmt.Sprintf("missing\t%s: %s", d.Subject, printable.Line(d.Problem))), trouble
				}
			}
			if preview != nil {
				for _, sentence := range preview.Preview() {
					lines = append(lines, "review\t"+printable.Line(sentence))
				}
			}
			if err := show(command.OutOrStdout(), false, lines, func(line string) string { return line }); err != nil {
				return err
			}
			return outcome
		},
	}
	command.Flags().StringVar(&options.Target, "target", "", "the `target` to check for (default native)")
	command.Flags().StringVar(&options.With, "with", "", withHelp)
	command.Flags().StringVar(&options.API, "api", "embedded", "the Kubernetes `API` to check for: embedded or real")
	addReviewFlags(command, &options, &paths)
	complete(command, "api", cobra.ShellCompDirectiveNoFileComp, engine.APIs()...)
	return command
}
