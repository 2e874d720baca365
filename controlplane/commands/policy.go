package commands

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/throughline/throughline/controlplane/policy"
	"github.com/throughline/throughline/controlplane/reconcile"
)

func policyCommand(elect NewElection) *cobra.Command {
	return plannerCommand(&cobra.Command{
		Use:   "policy",
		Short: "Resolve NetworkPolicies into the objects that agents enforce",
		Long: `Watch NetworkPolicies, Pods and Namespaces, and keep the SharedPolicies and
AddressSets that "throughline agent --policy" enforces. Their definitions,
in deploy/crds, must be installed. Run one instance.`,
		Example: "  throughline controller policy --kubeconfig cluster.yaml",
	}, elect, func(log *slog.Logger) (reconcile.Planner, error) { return policy.New(log), nil })
}
