package main

import (
	"cmp"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/throughline/throughline/conformance/engine"
	"github.com/throughline/throughline/conformance/review"
	"github.com/throughline/throughline/internal/printable"
	"github.com/throughline/throughline/scenarios/manifests"
)

func reviewCommand() *cobra.Command {
	var options engine.Options
	var selection engine.Selection
	var paths []string
	command := &cobra.Command{
		Use:   "review --from TARGET --to TARGET",
		Short: "Say whether an upgrade and its rollback are safe for your Services",
		Long: `Run your Services through an upgrade and its rollback, and the part of the catalog that they touch on
the new build. It needs root on Linux. The exit status is 1 if any of that is not safe. With the same
flags, list and doctor show what a review would run, and for how long.

` + targetsHelp,
		Example: `  kubectl get services,endpointslices,nodes -A -o yaml > cluster.yaml
  throughline review --from kube-proxy:old --to kube-proxy:new,mode=nftables --manifests cluster.yaml --tolerate 2s`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if options.Out == "" {
				return errors.New("--out must name a folder")
			}
			r, err := newReview(command, options, paths, selection)
			if err != nil {
				return err
			}
			command.PrintErrln(r.Preview()[0])
			progress := newProgress(command.ErrOrStderr(), 0, 0)
			report, err := r.Run(command.Context(), progress)
			if report == nil {
				return err
			}
			progress.finish()
			report.Summary(command.OutOrStdout(), options.Out, nil, colorful(command.OutOrStdout()))
			if err != nil {
				return err
			}
			return status(report.ExitCode(nil))
		},
	}
	addReviewFlags(command, &options, &paths)
	flags := command.Flags()
	flags.StringVar(&options.With, "with", "", withHelp)
	flags.StringVar(&selection.Focus, "focus", "", "of the catalog, run only the scenarios whose names match this `regex`")
	flags.StringVar(&selection.Label, "label", "", "of the catalog, run only the scenarios whose labels fit this `expression`, such as quick")
	flags.Uint64Var(&options.Seed, "seed", 1, "the seed, `N`, of source ports and probe timing")
	flags.IntVar(&options.Parallel, "parallel", 0, "run up to `N` scenarios at once (default: what suits the machine)")
	flags.StringVar(&options.Out, "out", "out", "write the report into this `folder`")
	return command
}

// addReviewFlags adds those that say what a review is of.
func addReviewFlags(command *cobra.Command, o *engine.Options, paths *[]string) {
	command.Flags().StringVar(&o.From, "from", "", "the `target` that runs today")
	command.Flags().StringVar(&o.To, "to", "", "the `target` that is to replace it")
	addManifestsFlag(command, paths, "your Services")
	addTolerateFlag(command, &o.Tolerate)
}

func addManifestsFlag(command *cobra.Command, paths *[]string, what string) {
	command.Flags().StringArrayVar(paths, "manifests", nil, what+" at this `path`: a file, a folder, or - for stdin; may be repeated")
}

func addTolerateFlag(command *cobra.Command, limit *time.Duration) {
	command.Flags().DurationVar(limit, "tolerate", 0, "accept, and still show, a gap in traffic that ends within this `duration`, such as 2s")
}

// loadManifests says what it has read. It returns nil for no paths.
func loadManifests(command *cobra.Command, paths []string) (*manifests.Cluster, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	cluster, err := manifests.Load(command.InOrStdin(), paths...)
	if err != nil {
		return nil, err
	}
	for _, note := range cluster.Notes() {
		command.PrintErrln(printable.Line(note))
	}
	return cluster, nil
}

func newReview(command *cobra.Command, options engine.Options, paths []string, selection engine.Selection) (*review.Review, error) {
	cluster, err := loadManifests(command, paths)
	if err != nil {
		return nil, err
	}
	return review.New(options, cluster, selection)
}

// previewReview is for commands that take a review's flags. With manifests alone, it previews a restart of the target.
func previewReview(command *cobra.Command, options engine.Options, paths []string, selection engine.Selection) (*review.Review, error) {
	if options.From == "" && options.To == "" {
		if len(paths) == 0 {
			return nil, nil
		}
		target := cmp.Or(options.Target, "native")
		options.Target, options.From, options.To = "", target, target
	}
	return newReview(command, options, paths, selection)
}
