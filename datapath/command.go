package datapath

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/throughline/throughline/datapath/internal/cni"
	"github.com/throughline/throughline/datapath/internal/host"

	"github.com/spf13/cobra"

	"github.com/throughline/throughline/datapath/internal/agent"
	"github.com/throughline/throughline/datapath/internal/kernel"
	"github.com/throughline/throughline/datapath/policy"
)

// Command returns the agent command, with the subcommands that inspect and remove its state.
func Command() *cobra.Command {
	options := agent.Options{Datapath: kernel.Defaults()}
	config := &options.Datapath
	var devices, clusterCIDRs string
	var clsact, enforce, install bool
	var folders cni.Folders
	var policyDir string
	cmd := &cobra.Command{
		Use:   "agent",
		Short: "Run the native service proxy on this node",
		Long: "Run the native service proxy on this node.\n\n" +
			"Its programs and maps are pinned, so traffic flows on after the agent ends, and the next agent adopts them.",
		Args:         cobra.NoArgs,
		SilenceUsage: true,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			options.Uplinks = list(devices)
			if config.ClusterCIDRs, err = parseCIDRs(clusterCIDRs); err != nil {
				return err
			}
			options.PublicMetrics = cmd.Flags().Changed("health-address")
			if !cmd.Flags().Changed("max-flows") {
				config.MaxFlows = kernel.FlowsFor(host.Memory())
			}
			if err := validate(options); err != nil {
				return err
			}
			// The socket comes before the lock on the state, so that the plugin never takes this agent for one that has none.
			if options.Admissions, err = cni.Listen(); err != nil {
				return err
			}
			defer func() { _ = options.Admissions.Close() }()
			if clsact {
				if err := kernel.UseClsact(config.BPFFS); err != nil {
					return err
				}
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
			if enforce {
				if policyDir == "" {
					return errors.New("--policy-dir is empty, and must name a folder")
				}
				options.Beside = func() (agent.Companion, error) {
					return policy.Open(policy.Options{Node: options.NodeName, BPFFS: config.BPFFS, Dir: policyDir, MaxFlows: config.MaxFlows}, log)
				}
			} else if policy.Enforced(config.BPFFS) {
				log.Warn("without --policy, the pods keep the network policies that they had; `agent cleanup --policy` lifts them")
			}
			if install {
				if err := installPlugin(ctx, folders, cni.Settings{BPFFS: config.BPFFS, Policy: enforce}, log); err != nil {
					return err
				}
			}
			return agent.Run(ctx, options, log)
		},
	}
	cmd.PersistentFlags().StringVar(&config.BPFFS, "bpffs", cmp.Or(os.Getenv("BPFFS"), "/sys/fs/bpf"), "BPF file system for the pinned state ($BPFFS)")
	cmd.PersistentFlags().StringVar(&policyDir, "policy-dir", filepath.Join(cmp.Or(os.Getenv("STATE_DIR"), "/var/lib/throughline"), "policy"),
		"folder for the rendered network policies ($STATE_DIR/policy)")
	cmd.PersistentFlags().StringVar(&folders.Config, "cni-conf-dir", "/etc/cni/net.d", "the container runtime's folder of network configurations")
	flags := cmd.Flags()
	flags.BoolVar(&install, "install-cni", false, "chain the network plugin that lets a pod start only once its programs and policies are in force")
	flags.StringVar(&folders.Programs, "cni-bin-dir", "/opt/cni/bin", "the container runtime's folder of network plugins")
	flags.BoolVar(&enforce, "policy", false, "also enforce NetworkPolicies, which needs \"throughline controller policy\" in the cluster")
	flags.StringVar(&options.Kubeconfig, "kubeconfig", os.Getenv("KUBECONFIG"), "kubeconfig file; without one, the pod's service account ($KUBECONFIG)")
	flags.StringVar(&options.NodeName, "node-name", os.Getenv("NODE_NAME"), "name of this node's Node object ($NODE_NAME)")
	flags.StringVar(&devices, "device", os.Getenv("DEVICE"), "devices that lead to other nodes, comma-separated; without any, those of the default routes ($DEVICE)")
	flags.StringVar(&clusterCIDRs, "cluster-cidr", os.Getenv("CLUSTER_CIDR"), "ranges of all pods' addresses, comma-separated; without any, those of the Nodes ($CLUSTER_CIDR)")
	flags.StringVar((*string)(&config.Generation), "generation", string(config.Generation), "programs to run: v1, v2 or v3")
	flags.BoolVar(&config.ProtoDiff, "bpf-lb-proto-diff", config.ProtoDiff, "tell TCP, UDP and SCTP on one port apart, from v2 on")
	flags.BoolVar(&clsact, "clsact", false, "attach with clsact filters, as on a kernel without tcx, until the next cleanup")
	flags.StringVar(&options.HealthAddress, "health-address", ":10256", "address for /healthz, /livez and /metrics; empty for none. Unless it is given, /metrics is for the node alone")
	flags.IntVar(&config.MaxFlows, "max-flows", config.MaxFlows, "most flows to track; unless it is given, up to four times the default on a node with much memory")
	flags.BoolVar(&config.PreallocateFlows, "preallocate-flows", false, "take the flow table's memory at the start, which makes first packets faster")
	flags.IntVar(&config.MaxServices, "max-services", config.MaxServices, "most frontends, each an address, port and protocol")
	flags.IntVar(&config.MaxBackends, "max-backends", config.MaxBackends, "most backends, counted for each Service port")
	flags.DurationVar(&config.UDPTimeout, "udp-timeout", config.UDPTimeout, "idle time after which a UDP flow is forgotten")
	flags.DurationVar(&config.TCPTimeout, "tcp-timeout", config.TCPTimeout, "idle time after which a TCP or SCTP connection is forgotten")
	cmd.AddCommand(stateCommands(&config.BPFFS, &policyDir, &folders)...)
	cmd.AddCommand(pluginCommand())
	return cmd
}

func validate(options agent.Options) error {
	switch {
	case options.NodeName == "":
		return errors.New("the node has no name: give --node-name, or set NODE_NAME")
	case options.Datapath.BPFFS == "":
		return errors.New("--bpffs is empty, and must name a BPF file system")
	}
	return options.Datapath.Validate()
}

func list(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
}

func parseCIDRs(text string) (prefixes []netip.Prefix, err error) {
	for _, field := range list(text) {
		prefix, err := netip.ParsePrefix(field)
		if err != nil || prefix.Addr().Is4In6() {
			return nil, fmt.Errorf("--cluster-cidr: %q is not an IPv4 or IPv6 CIDR", field)
		}
		prefixes = append(prefixes, prefix)
	}
	return prefixes, nil
}
