package controlplane

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/throughline/throughline/controlplane/reconcile"
)

// plannerCommand completes a command that runs a planner against a Kubernetes API. Whatever build starts ends with its context.
func plannerCommand(cmd *cobra.Command, build func(context.Context, *slog.Logger) (reconcile.Planner, error)) *cobra.Command {
	var kubeconfig, health string
	cmd.Args = cobra.NoArgs
	cmd.Flags().StringVar(&kubeconfig, "kubeconfig", "", "the cluster's kubeconfig `file` (default: the pod's service account)")
	cmd.Flags().StringVar(&health, "health-address", "", "`address` for /healthz, which answers 200 once the first full sync is done")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config, err := clusterConfig(kubeconfig)
		if err != nil {
			return err
		}
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
		planner, err := build(ctx, log)
		if err != nil {
			return err
		}
		var synced atomic.Bool
		if err := serveHealth(ctx, health, &synced); err != nil {
			return fmt.Errorf("serve --health-address: %w", err)
		}
		return reconcile.Drive(ctx, config, planner, log, func() {
			if !synced.Swap(true) {
				log.Info("synced")
			}
		})
	}
	return cmd
}

func serveHealth(ctx context.Context, address string, synced *atomic.Bool) error {
	if address == "" {
		return nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if !synced.Load() {
			http.Error(w, "waiting for the first full sync with the Kubernetes API", http.StatusServiceUnavailable)
		}
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }() // until it is closed
	return nil
}
