package commands

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/throughline/throughline/controlplane/reconcile"
)

// builder makes a controller for a cluster. Whatever it starts ends with the context.
type builder func(context.Context, *rest.Config, *slog.Logger) (reconcile.Controller, error)

// controllerCommand completes a command that runs a controller against a Kubernetes API.
func controllerCommand(cmd *cobra.Command, elect NewElection, build builder) *cobra.Command {
	var kubeconfig, health string
	election := elect(cmd.Flags(), cmd.Name())
	cmd.Args = cobra.NoArgs
	cmd.Flags().StringVar(&kubeconfig, "kubeconfig", "", "the cluster's kubeconfig `file` (default: the pod's service account)")
	cmd.Flags().StringVar(&health, "health-address", "", "`address` for /healthz, which answers 200 once the first full sync is done, or the replica stands by")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config, err := reconcile.Connect(kubeconfig)
		if err != nil {
			return err
		}
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
		controller, err := build(ctx, config, log)
		if err != nil {
			return err
		}
		loop, err := reconcile.Start(ctx, config, election.Gate(controller))
		if err != nil {
			return err
		}
		if err := serveHealth(ctx, health, loop.Synced); err != nil {
			return fmt.Errorf("serve --health-address: %w", err)
		}
		// The Lease is given up only once the loop has ended.
		term, resign := context.WithCancel(context.WithoutCancel(ctx))
		ended := make(chan error, 1)
		go func() {
			defer stop()
			ended <- election.Run(term, config, func() { loop.Post(func() {}) }, log)
		}()
		loop.Run(ctx, log)
		resign()
		return <-ended
	}
	return cmd
}

// plannerCommand is controllerCommand for a planner.
func plannerCommand(cmd *cobra.Command, elect NewElection, build func(*slog.Logger) (reconcile.Planner, error)) *cobra.Command {
	return controllerCommand(cmd, elect, func(_ context.Context, config *rest.Config, log *slog.Logger) (reconcile.Controller, error) {
		client, err := reconcile.NewClient(config)
		if err != nil {
			return reconcile.Controller{}, err
		}
		planner, err := build(log)
		if err != nil {
			return reconcile.Controller{}, err
		}
		return reconcile.NewReconciler(planner, client).Controller(), nil
	})
}

func serveHealth(ctx context.Context, address string, synced func() bool) error {
	if address == "" {
		return nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if !synced() {
			http.Error(w, "waiting for the first full sync with the Kubernetes API", http.StatusServiceUnavailable)
		}
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }() // until it is closed
	return nil
}
