package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/vishvananda/netns"
	"sigs.k8s.io/gateway-api/conformance"

	"github.com/throughline/throughline/deploy"
	"github.com/throughline/throughline/deploy/crds"
	"github.com/throughline/throughline/topology/kind"
	"github.com/throughline/throughline/topology/kind/image"
	"github.com/throughline/throughline/topology/network"
)

// installer works beside the cluster's engine, which ends it when the cluster ends.
type installer struct {
	order
	nodes []kind.Process
}

func serveInstaller(caller *kind.Caller) error {
	var in installer
	if err := caller.Receive(&in.order); err != nil {
		return err
	}
	for _, name := range in.Site.Nodes {
		node, err := in.Site.Node(name)
		if err != nil {
			return err
		}
		in.nodes = append(in.nodes, node)
	}
	for _, stage := range []func(context.Context) error{in.loadImages, in.connectPods, in.deploy, in.runSuite} {
		if err := stage(context.Background()); err != nil {
			return err
		}
	}
	return caller.Send(true)
}

func (in *installer) kubectl(ctx context.Context, input []byte, args ...string) (string, error) {
	return in.nodes[0].Run(ctx, bytes.NewReader(input), append([]string{"kubectl", "--kubeconfig=/etc/kubernetes/admin.conf"}, args...)...)
}

var imageField = regexp.MustCompile(`(?m)^\s*(?:- )?image: (\S+)`)

// loadImages lets the echo server stand in for every image that the suite's manifests name.
func (in *installer) loadImages(ctx context.Context) error {
	programs := map[string]string{image.Repository + ":latest": in.Throughline}
	err := fs.WalkDir(&conformance.Manifests, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := conformance.Manifests.ReadFile(path)
		for _, match := range imageField.FindAllSubmatch(text, -1) {
			programs[string(match[1])] = in.Echo
		}
		return err
	})
	for reference, program := range programs {
		var archive bytes.Buffer
		data, readErr := os.ReadFile(program)
		name := filepath.Base(program)
		err = errors.Join(err, readErr, image.New(image.Root("/")).Add(name, data).Write(&archive, reference, name))
		for _, node := range in.nodes {
			err = errors.Join(err, kind.Load(ctx, node, bytes.NewReader(archive.Bytes())))
		}
	}
	return err
}

// addresses returns a node's IPv4 address and range of pods.
func (in *installer) addresses(ctx context.Context, node string) (address, pods string, err error) {
	if _, err := in.kubectl(ctx, nil, "wait", "node/"+node, "--for=jsonpath={.spec.podCIDR}", "--timeout=2m"); err != nil {
		return "", "", err
	}
	text, err := in.kubectl(ctx, nil, "get", "node", node, "-o", "jsonpath={.status.addresses[0].address} {.spec.podCIDR}")
	address, pods, _ = strings.Cut(text, " ")
	return address, pods, err
}

// connectPods gives pods a network, and each node a route to the other's pods and what the agent needs: forwarding and a BPF file system.
func (in *installer) connectPods(ctx context.Context) error {
	const plugins = `{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": {"type": "host-local", "subnet": %q, "routes": [{"dst": "0.0.0.0/0"}]}}]}`
	for i, node := range in.nodes {
		address, pods, err := in.addresses(ctx, in.Site.Nodes[i])
		if err != nil {
			return err
		}
		// containerd looks again when a file in that folder is renamed.
		config := node.Path("/etc/cni/net.d/10-pods.conflist")
		err = errors.Join(os.MkdirAll(filepath.Dir(config), 0o755), os.WriteFile(config+".draft", fmt.Appendf(nil, plugins, pods), 0o644), os.Rename(config+".draft", config))
		_, routeErr := in.nodes[1-i].Run(ctx, nil, "ip", "route", "replace", pods, "via", address)
		_, setupErr := node.Run(ctx, nil, "sh", "-ec", "mount -t bpf bpf /sys/fs/bpf; echo 1 >/proc/sys/net/ipv4/ip_forward")
		if err = errors.Join(err, routeErr, setupErr); err != nil {
			return err
		}
	}
	return nil
}

const settings = `
apiVersion: v1
kind: ConfigMap
metadata: {name: throughline, namespace: throughline-system}
data: {api-host: %q, api-port: %q, cluster-cidr: %q, gateway-addresses: %q}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: throughline}
spec: {controllerName: networking.throughline.test/gateway}
`

func (in *installer) deploy(ctx context.Context) error {
	api, _, err := in.addresses(ctx, in.Site.Nodes[0])
	apply := func(folder fs.FS, pattern string) {
		names, _ := fs.Glob(folder, pattern) // the patterns are valid
		for _, name := range names {
			text, readErr := fs.ReadFile(folder, name)
			_, applyErr := in.kubectl(ctx, text, "apply", "--server-side", "-f", "-")
			err = errors.Join(err, readErr, applyErr)
		}
	}
	run := func(input []byte, args ...string) {
		if err == nil {
			_, err = in.kubectl(ctx, input, args...)
		}
	}
	apply(os.DirFS(in.CRDs), "*.yaml")
	apply(crds.Files, "networkservices.yaml")
	apply(deploy.Files, "namespace.yaml")
	run(nil, "wait", "--for=condition=Established", "crd", "--all")
	run(fmt.Appendf(nil, settings, api, kind.APIPort, network.Pods[0], network.ExternalIPs[0]), "apply", "-f", "-")
	apply(deploy.Files, "agent.yaml")
	run(nil, "rollout", "status", "--namespace=throughline-system", "--timeout=5m", "daemonset")
	apply(deploy.Files, "gateway.yaml")
	run(nil, "rollout", "status", "--namespace=throughline-system", "--timeout=5m", "deployment")
	return err
}

// runSuite runs it in the control plane's network, from which the agent serves the Gateways' addresses.
func (in *installer) runSuite(ctx context.Context) error {
	log, err := os.Create(filepath.Join(in.Out, "suite.log"))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	_ = os.Remove(filepath.Join(in.Out, "report.yaml")) // of an earlier run, if any
	ns, err := netns.GetFromPath(in.nodes[0].Namespace("net"))
	if err != nil {
		return err
	}
	runtime.LockOSThread() // for good
	if err := errors.Join(netns.Set(ns), ns.Close()); err != nil {
		return err
	}
	flags := []string{"-test.v", "-test.timeout=1h", "-gateway-class=throughline", "-report-output=" + filepath.Join(in.Out, "report.yaml")}
	suite := exec.CommandContext(ctx, in.Suite, slices.Concat(flags, in.Flags)...)
	suite.Env, suite.Stdout, suite.Stderr = []string{"KUBECONFIG=" + in.Site.Kubeconfig()}, log, log
	if err := suite.Run(); err != nil {
		controller, _ := in.kubectl(ctx, nil, "logs", "--namespace=throughline-system", "deployment/throughline-gateway") // it says why if it cannot
		return errors.Join(fmt.Errorf("the suite failed, as %s tells: %w", log.Name(), err), os.WriteFile(filepath.Join(in.Out, "controller.log"), []byte(controller), 0o644))
	}
	return nil
}
