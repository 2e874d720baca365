package datapath_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/throughline/throughline/controlplane/policy/policytest"
	"github.com/throughline/throughline/datapath/policy"
	"github.com/throughline/throughline/deploy/crds"
	"github.com/throughline/throughline/topology/network"
)

// The test stands in for the controller.
func TestPolicyLastsUntilItIsCleanedUp(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a := c.addNode("a")
	server, client := a.addPod("server", network.PodOptions{}), a.addPod("client", network.PodOptions{})
	state := t.TempDir()
	a.env = append(a.env, "STATE_DIR="+state)
	put := func(manifest string) { c.apply(json.RawMessage(must(yaml.YAMLToJSON([]byte(manifest))))) }
	for _, name := range []string{"sharedpolicies.yaml", "addresssets.yaml"} {
		put(string(must(crds.Files.ReadFile(name))))
	}
	pod := policytest.Pod(0, "default", nil)
	pod.Status.PodIPs = []corev1.PodIP{{IP: server.Addrs[0].String()}}
	c.apply(pod)
	put(fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: a}, spec: {taints: [{key: %s, effect: NoSchedule}]}}`, policy.Taint))
	const shared = `{apiVersion: policy.throughline.test/v1, kind: SharedPolicy, metadata: {name: %s}, spec: %s}`
	put(fmt.Sprintf(shared, "np-1", `{ingress: {}, users: [{namespace: default, name: shut}]}`))

	if out, err := a.try("policies"); err == nil || !strings.Contains(out, "no agent") {
		t.Errorf("before any agent: %v: %s", err, out)
	}
	a.launch("--policy", "--preallocate-flows") // policy reads the table of flows, however that was made
	if body := a.awaitStatus(healthAddress, "/healthz", http.StatusServiceUnavailable); !strings.Contains(body, "throughline controller policy") {
		t.Errorf("with no controller, /healthz says %q", body)
	}
	put(fmt.Sprintf(shared, "complete", "{}"))
	a.awaitStatus(healthAddress, "/healthz", http.StatusOK)
	await(t, "the taint to go", func() error {
		_, node, err := c.get(a.Host, netip.MustParseAddrPort(regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(a.kubeconfig())), "/api/v1/nodes/a")
		if err == nil && (strings.Contains(node, policy.Taint) || !strings.Contains(node, `"Node"`)) {
			err = errors.New(node)
		}
		return err
	})

	to := netip.AddrPortFrom(server.Addrs[0], backendPort)
	denies := func(packets int) {
		t.Helper()
		must(must(c.dial(client.Host, "udp", to)).Write([]byte("x")))
		a.awaitOutput("policies", fmt.Sprintf("denied-ingress=%d ", packets), 1)
	}
	denies(1)
	if want := `throughline_policy_packets_denied_total{reason="ingress"} 1`; !strings.Contains(a.awaitStatus(healthAddress, "/metrics", http.StatusOK), want) {
		t.Errorf("the metrics lack %s", want)
	}
	if out := a.run("policies"); !strings.HasPrefix(out, fmt.Sprintf("file np-1.netpol users=default/shut\npod %s device=%d ingress=0 egress=open\n", to.Addr(), server.Peer.Attrs().Index)) {
		t.Errorf("got %s", out)
	}

	a.start()
	denies(2)
	if out, err := a.try("cleanup", "--policy"); err == nil || !strings.Contains(out, "an agent is running") || !strings.Contains(a.log.String(), "without --policy") {
		t.Errorf("with an agent that has no --policy: %v: %s", err, out)
	}
	a.kill()
	format := filepath.Join(a.variable("BPFFS"), "throughline", "policy", "format")
	check(t, a.launcher.Do(func() error { return errors.Join(os.Remove(format), os.Symlink("2", format)) }))
	if out, err := a.try("--policy"); err == nil || !strings.Contains(out, "has format 2, and this build reads only 1") {
		t.Errorf("with state of a later format: %v: %s", err, out)
	}
	a.run("cleanup", "--policy")
	a.run("services")
	must(c.probe(client.Host, "udp", to, 1))
	if left := must(os.ReadDir(filepath.Join(state, "policy"))); len(left) > 0 {
		t.Errorf("cleanup left %v", left)
	}
}

func (n *node) variable(name string) string {
	for _, pair := range n.env {
		if value, found := strings.CutPrefix(pair, name+"="); found {
			return value
		}
	}
	return ""
}

func (n *node) kubeconfig() string { return string(must(os.ReadFile(n.variable("KUBECONFIG")))) }
