package cilium

import (
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/throughline/throughline/datapath/internal/agent"
)

// HealthAddress is where /healthz answers 200 once the first full sync is in effect.
const HealthAddress = "127.0.0.1:10256"

// Command returns one node's driver, which learns of the node from a target's environment.
// Its subcommand `services` prints the maps.
func Command() *cobra.Command {
	c := config{device: os.Getenv("DEVICE"), bpffs: os.Getenv("BPFFS"), cgroup: os.Getenv("CGROUP_ROOT"), namespaces: os.Getenv("NETNS_DIR")}
	var snat string
	cmd := &cobra.Command{
		Use:  "cilium",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := c.complete(snat); err != nil {
				return err
			}
			options := agent.Options{
				Kubeconfig: os.Getenv("KUBECONFIG"), NodeName: os.Getenv("NODE_NAME"), Uplinks: []string{c.device},
				HealthAddress: HealthAddress,
			}
			log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)).With("rules", c.rules)
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			return agent.Drive(ctx, options, func() (agent.Datapath, error) { return open(c, log) }, log)
		},
	}
	cmd.Flags().StringVar(&c.objects, "objects", "", "the folder with "+HostObject+" and "+SocketObject)
	cmd.Flags().StringVar((*string)(&c.rules), "rules", "", "how Services are keyed")
	cmd.Flags().StringVar(&snat, "snat", "", "the source-NAT address that the objects were built with")
	cmd.AddCommand(&cobra.Command{
		Use:  "services",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return dump(cmd.OutOrStdout(), c.bpffs) },
	})
	return cmd
}

// complete checks the configuration, and adds its addresses.
func (c *config) complete(snat string) (err error) {
	for _, name := range []string{"KUBECONFIG", "NODE_NAME", "DEVICE", "POD_CIDR", "BPFFS", "CGROUP_ROOT", "NETNS_DIR"} {
		if os.Getenv(name) == "" {
			return errors.New("the variable " + name + " is not set")
		}
	}
	if _, known := keyings[c.rules]; !known {
		return fmt.Errorf("--rules: %q is not %s, %s or %s", c.rules, Blind, KeepAny, Migrate)
	}
	if c.snat, err = netip.ParseAddr(snat); err != nil || !c.snat.Is4() {
		return fmt.Errorf("--snat: %q is not an IPv4 address", snat)
	}
	first, _, _ := strings.Cut(os.Getenv("POD_CIDR"), ",")
	pods, err := netip.ParsePrefix(first)
	if err != nil || !pods.Addr().Is4() {
		return fmt.Errorf("POD_CIDR: %q is not an IPv4 CIDR", first)
	}
	// No pod has the first address of its node's range.
	c.routed = pods.Masked().Addr().Next()
	return nil
}
