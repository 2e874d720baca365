package scale

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/targets"
	_ "github.com/throughline/throughline/conformance/internal/tier/subprocess"
	"github.com/throughline/throughline/topology/sandbox"
)

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// shipped builds the program that users run, whose size counts in the time to start and in resident memory.
// THROUGHLINE_PROGRAM names one that is built already.
func shipped(tb testing.TB) string {
	if program := os.Getenv("THROUGHLINE_PROGRAM"); program != "" {
		return program
	}
	program := filepath.Join(tb.TempDir(), "throughline")
	if output, err := exec.Command("go", "build", "-o", program, "github.com/throughline/throughline/cmd/throughline").CombinedOutput(); err != nil {
		tb.Fatalf("build the agent: %v: %s", err, output)
	}
	return program
}

// native has the agent's defaults, but for limits that the Services would exceed.
func native(program string, services int) Proxy {
	const defaultServices = 1 << 16
	command := []string{program, "agent"}
	if program == sandbox.Self {
		command = []string{runner.AgentRole}
	}
	if services > defaultServices {
		command = append(command, fmt.Sprint("--max-services=", services), fmt.Sprint("--max-backends=", 2*services))
	}
	return Proxy{Name: "native", Component: runner.Component{Command: command}, Services: services}
}

// mode is one of kube-proxy's, with the back end of iptables.
type mode string

const (
	nftables       mode = "nftables"
	iptablesNFT    mode = "iptables-nft"
	iptablesLegacy mode = "iptables-legacy"

	// nftLimit is the most Services for which nf_tables is given rules. Far more lock the kernel up for minutes.
	nftLimit = 2000
)

func (m mode) allows(services int) error {
	if m != iptablesLegacy && services > nftLimit {
		return fmt.Errorf("kube-proxy's %s mode is not run with more than %d Services", m, nftLimit)
	}
	return nil
}

// kubeProxy returns nothing unless THROUGHLINE_KUBE_PROXY names an installation. It has its default rate limit and logging.
func kubeProxy(tb testing.TB, services int, modes ...mode) (proxies []Proxy) {
	prefix := os.Getenv("THROUGHLINE_KUBE_PROXY")
	if prefix == "" {
		return nil
	}
	for _, m := range modes {
		check(tb, m.allows(services))
		kind, backEnd, _ := strings.Cut(string(m), "-")
		target, err := targets.Parse("kube-proxy:" + prefix + ",mode=" + kind)
		check(tb, err)
		args := slices.DeleteFunc(target.Components[0].Command, func(arg string) bool {
			return strings.HasPrefix(arg, "--iptables-min-sync-period=") || strings.HasPrefix(arg, "--v=")
		})
		p := Proxy{Name: string(m), Component: runner.Component{Command: args}, Path: runner.Path(), Services: services}
		if backEnd != "" {
			p.Path = iptablesOf(tb, backEnd) + ":" + p.Path
		}
		proxies = append(proxies, p)
	}
	return proxies
}

// iptablesOf returns a folder in which the plain names lead to one back end.
func iptablesOf(tb testing.TB, backEnd string) string {
	program, err := runner.LookPath("xtables-"+backEnd+"-multi", runner.Path())
	if err != nil {
		tb.Fatalf("xtables-%s-multi, of the package iptables: %v", backEnd, err)
	}
	folder := tb.TempDir()
	for _, name := range []string{"iptables", "ip6tables"} {
		for _, suffix := range []string{"", "-save", "-restore"} {
			check(tb, os.Symlink(program, filepath.Join(folder, name+suffix)))
		}
	}
	return folder
}
