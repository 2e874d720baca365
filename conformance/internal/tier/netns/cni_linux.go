package netns

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/containernetworking/cni/libcni"
	"github.com/containernetworking/cni/pkg/types"
	types100 "github.com/containernetworking/cni/pkg/types/100"
	"github.com/containernetworking/cni/pkg/version"

	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/topology/network"
	"github.com/throughline/throughline/topology/sandbox"
)

const (
	// pluginTimeout is what a kubelet allows for a pod's sandbox.
	pluginTimeout = 2 * time.Minute
	// ownPlugin stands for the testbed's own veth pair, at the head of a chain.
	ownPlugin = "throughline-veth"
)

func (s *substrate) cni() *runner.CNI { return s.job.Builds[s.job.First].CNI() }

// plugins is a container runtime's side of one node's network plugins. It runs them where their component runs.
type plugins struct {
	*process
	version.PluginDecoder
	node *node
	cni  *runner.CNI
	// pod is the one at hand.
	pod *pod
}

// plugins needs the node's component that brings them to have been started.
func (n *node) plugins() *plugins {
	i := slices.IndexFunc(n.s.processes, func(p *process) bool { return p.namespace == n.Namespace && p.component.CNI != nil })
	return &plugins{process: n.s.processes[i], node: n, cni: n.s.processes[i].component.CNI}
}

func (c *plugins) agentRuns() bool { return c.Exited() == nil }

func (c *plugins) add(p *pod) (addrs []netip.Addr, err error) {
	runtime, list, conf, err := c.prepare(p)
	if err != nil {
		return nil, err
	}
	answer, err := runtime.AddNetworkList(context.Background(), list, conf)
	if err != nil {
		return nil, err
	}
	result, err := types100.GetResult(answer)
	if err != nil {
		return nil, err
	}
	for _, ip := range result.IPs {
		addr, _ := netip.AddrFromSlice(ip.Address.IP)
		addrs = append(addrs, addr.Unmap())
	}
	slices.SortFunc(addrs, netip.Addr.Compare)
	return addrs, nil
}

func (c *plugins) del(p *pod) error {
	runtime, list, conf, err := c.prepare(p)
	if err != nil {
		return err
	}
	if _, err := os.Lstat(p.link); err != nil {
		conf.NetNS = ""
	}
	return runtime.DelNetworkList(context.Background(), list, conf)
}

func (c *plugins) prepare(p *pod) (*libcni.CNIConfig, *libcni.NetworkConfigList, *libcni.RuntimeConf, error) {
	c.pod = p
	cni, variables := c.cni, c.environment.of(c.component, nil).variables
	list, err := libcni.NetworkConfFromBytes([]byte(runner.Expand(cni.Config, variables)))
	if err != nil {
		return nil, nil, nil, fmt.Errorf("%w: the network configuration: %w", runner.ErrHook, err)
	}
	if !cni.Primary {
		own, _ := libcni.NetworkPluginConfFromBytes(fmt.Appendf(nil, `{"type": %q}`, ownPlugin)) // it is valid
		list.Plugins = slices.Insert(list.Plugins, 0, own)
	}
	var path []string
	for _, dir := range cni.Path {
		path = append(path, runner.Expand(dir, variables))
	}
	object := p.config.Object
	conf := &libcni.RuntimeConf{
		ContainerID: fmt.Sprintf("%x", sha256.Sum256([]byte(object.Name))), NetNS: p.link, IfName: network.Device,
		Args:           [][2]string{{"IgnoreUnknown", "1"}, {"K8S_POD_NAMESPACE", object.Namespace}, {"K8S_POD_NAME", object.Name}},
		CapabilityArgs: capabilitiesOf(p),
	}
	return libcni.NewCNIConfigWithCacheDir(path, filepath.Join(c.machine.Dir, "cni"), c), list, conf, nil
}

// capabilitiesOf has what a runtime passes to the plugins that ask for it.
func capabilitiesOf(p *pod) map[string]any {
	var mappings []map[string]any
	for _, port := range p.config.Object.Spec.Containers[0].Ports {
		if port.HostPort != 0 {
			mappings = append(mappings, map[string]any{
				"hostPort": port.HostPort, "containerPort": port.ContainerPort, "protocol": strings.ToLower(string(port.Protocol)), "hostIP": port.HostIP,
			})
		}
	}
	var ranges [][]map[string]any
	for _, prefix := range p.node.PodRanges() {
		ranges = append(ranges, []map[string]any{{"subnet": prefix}})
	}
	return map[string]any{"portMappings": mappings, "ipRanges": ranges}
}

// FindInPath implements libcni's invoke.Exec.
func (c *plugins) FindInPath(plugin string, paths []string) (string, error) {
	if plugin == ownPlugin || c.component.CNI == nil {
		return plugin, nil
	}
	found, err := c.environment.lookPath(plugin, strings.Join(paths, ":"))
	if err != nil {
		return "", fmt.Errorf("%w: there is no network plugin %s in %v", runner.ErrHook, plugin, paths)
	}
	return found, nil
}

// ExecPlugin implements libcni's invoke.Exec.
func (c *plugins) ExecPlugin(_ context.Context, plugin string, config []byte, environ []string) ([]byte, error) {
	if plugin == ownPlugin {
		return c.describeVeth(config)
	}
	variables := map[string]string{}
	for _, pair := range environ {
		if name, value, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "CNI_") {
			variables[name] = value
		}
	}
	input, output := filepath.Join(c.machine.Dir, "cni-input"), filepath.Join(c.machine.Dir, "cni-output")
	if err := os.WriteFile(input, config, 0o600); err != nil {
		return nil, err
	}
	stdin, inErr := os.Open(input)
	stdout, outErr := os.Create(output)
	defer func() { _, _ = stdin.Close(), stdout.Close() }()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	_, _ = fmt.Fprintf(c.log, "--- %.6fs: %s %s for the pod %s\n", c.s.Now().Seconds(), filepath.Base(plugin), variables["CNI_COMMAND"], c.pod.config.Object.Name)
	command := []string{plugin}
	if c.component.CNI == nil {
		command = c.component.Admission.Command
	}
	logged, failure := c.environment.of(c.component, variables).runWith(command, sandbox.Command{Stdin: stdin, Stdout: stdout}, pluginTimeout)
	_, _ = io.WriteString(c.log, logged)
	answer, err := os.ReadFile(output)
	var told types.Error
	if failure != nil && json.Unmarshal(answer, &told) == nil && told.Msg != "" {
		return nil, &told
	}
	return answer, errors.Join(failure, err)
}

// describeVeth answers as the plugin would that had made the pod's link.
func (c *plugins) describeVeth(config []byte) ([]byte, error) {
	var conf types.PluginConf
	if err := json.Unmarshal(config, &conf); err != nil {
		return nil, err
	}
	ns := c.pod.Namespace
	result := &types100.Result{CNIVersion: types100.ImplementedSpecVersion, Interfaces: []*types100.Interface{
		{Name: ns.Peer.Attrs().Name, Mac: ns.NextHop.String()}, {Name: network.Device, Mac: ns.MAC.String(), Sandbox: c.pod.link},
	}}
	for family, addr := range ns.Addrs {
		result.IPs = append(result.IPs, &types100.IPConfig{
			Interface: new(1), Address: net.IPNet{IP: addr.AsSlice(), Mask: net.CIDRMask(addr.BitLen(), addr.BitLen())}, Gateway: c.node.Addrs()[family].AsSlice(),
		})
	}
	versioned, err := result.GetAsVersion(conf.CNIVersion)
	if err != nil {
		return nil, err
	}
	return json.Marshal(versioned)
}
