package controlplane

import (
	"context"
	"log/slog"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"

	"github.com/throughline/throughline/controlplane/commands"
	"github.com/throughline/throughline/controlplane/reconcile"
	"github.com/throughline/throughline/topology/kubeapi"
)

func TestOneReplicaWritesAndAnotherTakesOver(t *testing.T) {
	api, err := kubeapi.New(kubeapi.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer api.Close()
	server := httptest.NewServer(api)
	defer server.Close()
	type replica struct {
		commands.Election
		won    chan struct{}
		ended  chan error
		resign func()
	}
	start := func() *replica {
		r := &replica{won: make(chan struct{}, 1), ended: make(chan error, 1)}
		r.Election = newElection(pflag.NewFlagSet("", pflag.PanicOnError), "policy")
		ctx, cancel := context.WithCancel(t.Context())
		r.resign = cancel
		go func() {
			r.ended <- r.Run(ctx, &rest.Config{Host: server.URL}, func() { r.won <- struct{}{} }, slog.New(slog.DiscardHandler))
		}()
		return r
	}
	writes := func(r *replica) (synced bool) {
		r.Gate(reconcile.Controller{Sync: func(context.Context, time.Time) (time.Time, []error) {
			synced = true
			return time.Time{}, nil
		}}).Sync(t.Context(), time.Now())
		return synced
	}
	first := start()
	<-first.won
	second := start()
	defer second.resign()
	time.Sleep(200 * time.Millisecond) // for it to find the Lease taken
	if !writes(first) || writes(second) {
		t.Fatalf("the first writes: %t; the second: %t", writes(first), writes(second))
	}
	first.resign()
	if err := <-first.ended; err != nil {
		t.Fatal(err)
	}
	<-second.won
	if !writes(second) {
		t.Fatal("the new leader does not write")
	}
	if _, err := api.Apply([]byte(`{"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "throughline-policy", "namespace": "kube-system"},
		"spec": {"holderIdentity": "usurper", "leaseDurationSeconds": 3600}}`)); err != nil {
		t.Fatal(err)
	}
	if err := <-second.ended; err == nil || !strings.Contains(err.Error(), "usurper has taken over") {
		t.Errorf("a deposed leader ended with %v", err)
	}
}
