//go:build peers

package main

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/throughline/throughline/topology/kind/image"
)

// peer returns the path of an outside program. make test-peers installs them.
func (u user) peer(variable string) string {
	u.Helper()
	path := os.Getenv(variable)
	if path == "" {
		u.Fatalf("%s is not set; run make test-peers", variable)
	}
	return path
}

func TestPeerKubeProxyFromARegistry(t *testing.T) {
	u := newUser(t)
	program, err := os.ReadFile(u.peer("KUBE_PROXY_PROGRAM"))
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	reference := server.Listener.Addr().String() + "/kube-proxy:test"
	var archive bytes.Buffer
	if err := image.New(image.Root("/")).Add("kube-proxy", program).Take("nft").Write(&archive, reference); err != nil {
		t.Fatal(err)
	}
	assembled, err := tarball.Image(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }, nil)
	if err != nil {
		t.Fatal(err)
	}
	tag, err := name.NewTag(reference)
	if err != nil {
		t.Fatal(err)
	}
	if err := remote.Write(tag, assembled); err != nil {
		t.Fatal(err)
	}
	u.expectText(u.run(0, "run", "--target", "kube-proxy:"+reference+",mode=nftables", "--focus", onePort), "layer 1 of 1", "1 passed")
	u.expectText(u.run(2, "run", "--target", "kube-proxy:"+reference, "--focus", onePort), "the image has no program iptables-restore")
}

// withPlugins writes a target file for kube-proxy beside the reference plugins.
func (u user) withPlugins(cni string) {
	u.write("target.yaml", fmt.Sprintf(`
format: 2
name: kube-proxy with plugins
features: [host-port, nodeport-secondary]
command: [%q, --hostname-override=$(NODE_NAME), --kubeconfig=$(KUBECONFIG), --cluster-cidr=$(CLUSTER_CIDR), --oom-score-adj=0, --iptables-min-sync-period=50ms,
  --conntrack-max-per-core=0, --conntrack-tcp-timeout-established=0, --conntrack-tcp-timeout-close-wait=0]
deadline: 5s
cni: %s`, u.peer("KUBE_PROXY_PROGRAM"), cni))
}

func TestPeerPortmapChainedBehindTheTestbedsLink(t *testing.T) {
	u := newUser(t)
	u.withPlugins("{mode: chained, plugins: [{type: portmap, capabilities: {portMappings: true}}]}")
	u.expectText(u.run(0, "run", "--target", "target.yaml", "--focus", "^protocol/host-ports$"), "1 passed")
	u.withPlugins("{mode: chained, plugins: [{type: portmap}]}")
	u.expectText(u.run(1, "run", "--target", "target.yaml", "--focus", "^protocol/host-ports$"), "new-connections-succeed")
}

func TestPeerPtpAsThePrimaryPlugin(t *testing.T) {
	u := newUser(t)
	u.withPlugins("{mode: primary, plugins: [{type: ptp, capabilities: {ipRanges: true}, ipam: {type: host-local, routes: [{dst: 0.0.0.0/0}]}}]}")
	u.expectText(u.run(0, "run", "--target", "target.yaml", "--focus", "^(service/cluster-ip|restart/crash)$"), "2 passed")
	u.withPlugins("{mode: primary, plugins: [{type: ptp, ipam: {type: host-local}}]}")
	u.expectText(u.run(1, "run", "--target", "target.yaml", "--focus", clusterIP), "pods-get-their-network")
}

func TestPeerTraefikAsAGateway(t *testing.T) {
	u := newUser(t)
	u.expectText(u.run(0, "run", "--target", "traefik:"+u.peer("TRAEFIK"), "--focus", "^gateway/http-grant-revoked$"), "1 passed")
}
