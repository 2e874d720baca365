package scale

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/topology/kubeapi"
	"github.com/throughline/throughline/topology/network"
	"github.com/throughline/throughline/topology/sandbox"
)

func (n *node) path() string { return cmp.Or(n.proxy.Path, runner.Path()) }

// texts lists all in which the proxy may name a file.
func (n *node) texts() []string {
	c := n.proxy.Component
	texts := slices.Concat(filepath.SplitList(n.path()), c.Command, c.Env, []string{c.Dir, c.Root}, slices.Collect(maps.Values(c.Files)))
	for _, m := range c.Mounts {
		texts = append(texts, m.Source)
	}
	return texts
}

func (n *node) variables() map[string]string {
	m, addr := n.machine, n.host.Addrs[0].String()
	variables := map[string]string{
		"KUBECONFIG": filepath.Join(m.Dir, "kubeconfig"), "FILES": filepath.Join(m.Dir, "files"), "NETNS_DIR": filepath.Join(m.Dir, "netns"),
		"NODE_NAME": n.name, "NODE_IP": addr, "NODE_IPS": addr, "DEVICE": network.Device, "IPV6": "false",
		"POD_CIDR": n.host.PodRanges[0].String(), "CLUSTER_CIDR": podRange.String(), "CLUSTER_CIDR_V4": podRange.String(), "CLUSTER_CIDR_V6": network.Pods[1].String(),
		"SERVICE_CIDR": rangeFor(n.proxy.Services).String(), "STATE_DIR": m.State, "HOME": m.State, "BPFFS": m.BPFFS, "CGROUP_ROOT": m.Cgroup, "PATH": n.path(),
	}
	for _, pair := range n.proxy.Component.Env {
		name, value, _ := strings.Cut(pair, "=")
		variables[name] = runner.Expand(value, variables)
	}
	return variables
}

// prepareCommand gives the proxy its files and objects, so that only its own start is left to time.
func (n *node) prepareCommand() (err error) {
	c, variables := n.proxy.Component, n.variables()
	err = errors.Join(os.WriteFile(variables["KUBECONFIG"], kubeapi.Kubeconfig("http://"+apiAddress), 0o600), os.MkdirAll(variables["NETNS_DIR"], 0o755))
	for file, text := range c.Files {
		path := filepath.Join(variables["FILES"], file)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(runner.Expand(text, variables)), 0o644))
	}
	objects := slices.Clone(c.Manifests)
	for _, object := range c.Objects {
		objects = append(objects, []byte(runner.Expand(string(object), variables)))
	}
	view := sandbox.View{Root: c.Root}
	for _, m := range c.Mounts {
		view.Mounts = append(view.Mounts, sandbox.Mount{Source: runner.Expand(m.Source, variables), Target: m.Target})
	}
	if err := errors.Join(err, n.cluster.applyAll(objects)); err != nil {
		return err
	}
	if n.container, err = n.machine.NewContainer(view); err != nil {
		return err
	}
	n.command = sandbox.Command{Path: sandbox.Self, Dir: cmp.Or(c.Dir, n.machine.State), Output: &n.log}
	for name, value := range variables {
		n.command.Env = append(n.command.Env, name+"="+value)
	}
	for _, arg := range c.Command {
		n.command.Args = append(n.command.Args, runner.Expand(arg, variables))
	}
	if runner.IsRole(c.Command[0]) {
		return nil
	}
	return n.container.Do(func() (err error) {
		if n.command.Path, err = runner.LookPath(n.command.Args[0], variables["PATH"]); err != nil {
			return fmt.Errorf("%s: %w", n.command.Args[0], err)
		}
		return nil
	})
}
