package datapath_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/throughline/throughline/datapath"
)

// agentRole in the environment makes the test binary the agent command.
const agentRole = "THROUGHLINE_TEST_AGENT"

func TestMain(m *testing.M) {
	if os.Getenv(agentRole) == "" {
		m.Run()
	} else if datapath.Command().Execute() != nil {
		os.Exit(1)
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	for _, name := range []string{"KUBECONFIG", "NODE_NAME", "DEVICE", "CLUSTER_CIDR", "KUBERNETES_SERVICE_HOST"} {
		t.Setenv(name, "")
	}
	t.Setenv("BPFFS", t.TempDir())
	absent := filepath.Join(t.TempDir(), "absent")
	for flag, want := range map[string]string{
		"--node-name=":                   "the node has no name",
		"--generation=v4":                `generation "v4" is not v1, v2 or v3`,
		"--max-flows=0":                  "max-flows is 0",
		"--max-backends=99999999999":     "max-backends is 99999999999",
		"--udp-timeout=-1s":              "udp-timeout is -1s",
		"--cluster-cidr=198.19.0.0/16,x": `"x" is not an IPv4 or IPv6 CIDR`,
		"--bpffs=":                       "--bpffs is empty",
		"--kubeconfig=":                  "--kubeconfig is required outside a pod",
		"--kubeconfig=" + absent:         absent,
	} {
		cmd := datapath.Command()
		cmd.SetArgs([]string{"--node-name=a", flag})
		cmd.SetErr(io.Discard)
		if err := cmd.Execute(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: want %q, got %v", flag, want, err)
		}
	}
}
