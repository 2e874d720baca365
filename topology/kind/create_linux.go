package kind

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/kind/pkg/cluster"
	kindexec "sigs.k8s.io/kind/pkg/exec"

	"github.com/throughline/throughline/topology/kind/image"
	"github.com/throughline/throughline/topology/network"
)

// APIPort is the API server's, in the control plane's node.
const APIPort = "6443"

// The cluster has no proxy and so no DNS. With one control plane there is nobody
// to elect, and a lease that is late on a busy machine would end its holder. The
// kubelets leave their usual port to whoever answers a balancer's health checks.
var kubeadmPatches = []string{`
kind: KubeletConfiguration
port: 10260
`, `
kind: InitConfiguration
skipPhases: [preflight, addon/coredns, addon/kube-proxy]
`, `
apiVersion: kubeadm.k8s.io/v1beta3
kind: ClusterConfiguration
controllerManager: {extraArgs: {leader-elect: "false"}}
scheduler: {extraArgs: {leader-elect: "false"}}
`, `
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
controllerManager: {extraArgs: [{name: leader-elect, value: "false"}]}
scheduler: {extraArgs: [{name: leader-elect, value: "false"}]}
`}

var assembledPatches = []string{`
kind: InitConfiguration
patches: {directory: /kind/patches}
`, `
kind: ClusterConfiguration
imageRepository: ` + image.Repository + `
etcd: {local: {imageTag: "` + etcdTag + `"}}
`}

// gateway is the engine's own address on its network.
func gateway(family int) netip.Addr { return network.Segment.Addr(family, 1) }

func (s *Site) provider() *cluster.Provider {
	if s.Engine == docker {
		return cluster.NewProvider(cluster.ProviderWithDocker())
	}
	return cluster.NewProvider(cluster.ProviderWithPodman())
}

func (s *Site) config() *v1alpha4.Cluster {
	both := func(r network.Range) string { return r[0].String() + "," + r[1].String() }
	config := &v1alpha4.Cluster{
		Name: name, KubeadmConfigPatches: kubeadmPatches,
		Networking: v1alpha4.Networking{
			IPFamily: v1alpha4.DualStackFamily, PodSubnet: both(network.Pods), ServiceSubnet: both(network.ClusterIPs),
			DisableDefaultCNI: true, KubeProxyMode: "none",
		},
	}
	if strings.HasPrefix(s.Image, assembledName+":") {
		config.KubeadmConfigPatches = slices.Concat(assembledPatches, kubeadmPatches)
	}
	for range s.Nodes {
		config.Nodes = append(config.Nodes, v1alpha4.Node{Role: v1alpha4.WorkerRole, Image: s.Image})
	}
	config.Nodes[0].Role = v1alpha4.ControlPlaneRole
	return config
}

// ServeCreator is the main function of [CreatorRole]. It brings the cluster up.
func ServeCreator(caller *Caller) error {
	var o order
	if err := caller.Receive(&o); err != nil {
		return err
	}
	if o.Cache != "" && !o.cache().imported(o.Engine) {
		if err := o.cache().importInto(o.Engine); err != nil {
			return err
		}
	}
	if _, err := o.Engine.run("network", "create", "--ipv6", "--subnet", network.Segment[0].String(), "--subnet", network.Segment[1].String(), name); err != nil {
		return err
	}
	if err := os.Setenv("KIND_EXPERIMENTAL_"+strings.ToUpper(string(o.Engine))+"_NETWORK", name); err != nil {
		return err
	}
	err := o.provider().Create(name, cluster.CreateWithV1Alpha4Config(o.config()), cluster.CreateWithKubeconfigPath(o.Kubeconfig()), cluster.CreateWithRetain(true))
	if failed := kindexec.RunErrorForError(err); failed != nil {
		return fmt.Errorf("%w: %s", err, lastLines(string(failed.Output)))
	} else if err != nil {
		return err
	}
	return errors.Join(o.pointAtNode(), caller.Send(true))
}

// pointAtNode makes the kubeconfig name the control plane's own address, which the nodes can reach too.
func (s *Site) pointAtNode() error {
	nodes, err := s.provider().ListNodes(name)
	if err != nil {
		return err
	}
	config, err := os.ReadFile(s.Kubeconfig())
	for _, node := range nodes {
		if node.String() == s.Nodes[0] && err == nil {
			var addr string
			addr, _, err = node.IP()
			config = regexp.MustCompile(`server: .*`).ReplaceAll(config, []byte("server: https://"+net.JoinHostPort(addr, APIPort)))
		}
	}
	return errors.Join(err, os.WriteFile(s.Kubeconfig(), config, 0o600))
}

// remove takes the cluster, its network and its files from the user's engine.
func (s *Site) remove() error {
	err := s.provider().Delete(name, s.Kubeconfig())
	if _, absent := s.Engine.run("network", "inspect", name); absent == nil {
		_, removeErr := s.Engine.run("network", "rm", name)
		err = errors.Join(err, removeErr)
	}
	return errors.Join(err, os.RemoveAll(s.Dir))
}
