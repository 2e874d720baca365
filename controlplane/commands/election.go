package commands

import (
	"context"
	"log/slog"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"

	"github.com/throughline/throughline/controlplane/reconcile"
)

// Election lets one replica of a controller write at a time.
type Election interface {
	// Gate keeps the controller from syncing while it does not lead.
	Gate(reconcile.Controller) reconcile.Controller
	// Run stands for election until ctx ends, and calls wake whenever it wins.
	Run(ctx context.Context, config *rest.Config, wake func(), log *slog.Logger) error
}

// NewElection makes the election of the named controller, and may add flags for it.
type NewElection func(flags *pflag.FlagSet, controller string) Election

// Unopposed is the [NewElection] of a controller that has only one replica.
func Unopposed(*pflag.FlagSet, string) Election { return unopposed{} }

type unopposed struct{}

func (unopposed) Gate(c reconcile.Controller) reconcile.Controller { return c }

func (unopposed) Run(ctx context.Context, _ *rest.Config, _ func(), _ *slog.Logger) error {
	<-ctx.Done()
	return nil
}
