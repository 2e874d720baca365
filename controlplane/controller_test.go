package controlplane_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/throughline/throughline/controlplane"
	"github.com/throughline/throughline/controlplane/cloudapi"
	"github.com/throughline/throughline/sim/cloud"
	"github.com/throughline/throughline/topology/kubeapi"
)

// site is a Kubernetes API and a cloud, both served over HTTP.
type site struct {
	t     *testing.T
	api   *kubeapi.Server
	gate  *kubeapi.Gate
	cloud *cloud.Cloud
	args  []string
	// writes counts the operations started, and reads the controller's looks at a balancer.
	writes, reads atomic.Int32
}

type countingReads struct {
	*cloud.Cloud
	reads *atomic.Int32
}

func (c countingReads) Describe(ctx context.Context, name string) (cloudapi.Balancer, error) {
	c.reads.Add(1)
	return c.Cloud.Describe(ctx, name)
}

func newSite(t *testing.T) *site {
	s := &site{t: t}
	var err error
	s.api, err = kubeapi.New(kubeapi.Options{ServiceCIDRs: []netip.Prefix{netip.MustParsePrefix("198.18.64.0/18")}})
	s.must(err)
	s.gate = kubeapi.NewGate(s.api)
	s.cloud = cloud.New(cloud.Options{Now: func() time.Duration { return 0 }, Observe: func(e cloud.Event) {
		if !e.Done {
			s.writes.Add(1)
		}
	}})
	cluster, provider := httptest.NewServer(s.gate), httptest.NewServer(cloudapi.Handler(countingReads{s.cloud, &s.reads}))
	t.Cleanup(func() { s.api.Close(); cluster.Close(); provider.Close() })
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	s.must(os.WriteFile(kubeconfig, kubeapi.Kubeconfig(cluster.URL), 0o600))
	s.args = []string{"--kubeconfig", kubeconfig, "--cloud", provider.URL, "--poll=1ms", "--resync=5ms"}
	return s
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) apply(format string, args ...any) {
	s.t.Helper()
	_, err := s.api.Apply(fmt.Appendf(nil, format, args...))
	s.must(err)
}

func (s *site) start() (stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	done := make(chan error, 1)
	go func() {
		_, err := execute(ctx, controlplane.Command(), "", s.args...)
		done <- err
	}()
	return func() { cancel(); s.must(<-done) }
}

func (s *site) await(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		s.cloud.Advance(0)
		if time.Now().After(deadline) {
			s.t.Fatalf("waited in vain for %s; the members are %v", what, s.members())
		}
	}
}

func (s *site) members() (nodes []string) {
	names, err := s.cloud.List(s.t.Context())
	s.must(err)
	for _, name := range names {
		for _, g := range s.cloud.Peek(name).Groups {
			for _, e := range g.Endpoints {
				nodes = append(nodes, e.Node)
			}
		}
	}
	return nodes
}

func TestControllerFollowsAClusterAndRestartsWithoutAWrite(t *testing.T) {
	s := newSite(t)
	s.apply(`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "kube-system"}}`)
	s.apply(`{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web", "annotations": {"networking.gke.io/load-balancer-type": "Internal"}},
		"spec": {"type": "LoadBalancer", "ports": [{"port": 80}]}}`)
	s.apply(`{"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "IPv4",
		"metadata": {"name": "web", "labels": {"kubernetes.io/service-name": "web"}}}`)
	for i := range 30 {
		s.apply(`{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n%d"}, "spec": {"providerID": "gce://p/a/n%[1]d", "podCIDR": "198.19.%[1]d.0/24"},
			"status": {"conditions": [{"type": "Ready", "status": "True"}], "addresses": [{"type": "InternalIP", "address": "198.18.0.%[1]d"}]}}`, i+1)
	}
	stop := s.start()
	s.await("24 members", func() bool { return len(s.members()) == 24 })
	lost := s.members()[0]
	s.must(s.api.Delete("v1", "Node", "", lost))
	s.await("a replacement", func() bool { return len(s.members()) == 24 && !slices.Contains(s.members(), lost) })
	stop()

	// A controller that acted before it had the Nodes would empty the group.
	writes := s.writes.Load()
	s.gate.Hold("nodes")
	stop = s.start()
	defer stop()
	time.Sleep(100 * time.Millisecond)
	s.gate.Release("nodes")
	s.reads.Store(0)
	s.await("three passes", func() bool { return s.reads.Load() >= 3 })
	if extra := s.writes.Load() - writes; extra > 0 {
		t.Errorf("the restart started %d operations", extra)
	}
	s.must(s.api.Delete("v1", "Service", "default", "web"))
	s.await("the balancer's deletion", func() bool { return len(s.members()) == 0 })
}

func TestControllerRefusesBadFlags(t *testing.T) {
	s := newSite(t)
	for flag, want := range map[string]string{
		"--strategy=best":            "gke or steady",
		"--cloud=":                   "--cloud is required",
		"--cloud=nowhere":            "is not a URL",
		"--kubeconfig=missing.yaml":  "missing.yaml",
		"--tcp-drain=-1s":            "cannot be negative",
		"--poll=0":                   "must be positive",
		"--retry-max=1s":             "--retry-max must be between",
		"--node-health-path=healthz": "is not a path",
		"--cluster-id=":              "namespace kube-system",
	} {
		if _, err := execute(t.Context(), controlplane.Command(), "", append(slices.Clone(s.args), flag)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", flag, err, want)
		}
	}
}
