package commands

import (
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"

	"github.com/spf13/cobra"

	"github.com/throughline/throughline/controlplane/gateway"
	"github.com/throughline/throughline/controlplane/members"
	"github.com/throughline/throughline/controlplane/reconcile"
)

func gatewayCommand(elect NewElection) *cobra.Command {
	var addresses, ranges []string
	var proxy *gateway.Proxy
	cmd := plannerCommand(&cobra.Command{
		Use:   "gateway",
		Short: "Serve Gateways with their HTTP, TLS, TCP and UDP routes",
		Long: `Serve the Gateways whose class names ` + gateway.ControllerName + `.
Each becomes a Service, which the node agents serve. This process is the proxy
for HTTP, HTTPS and TLS listeners, on the TCP ports 20000 to 20999 of --proxy-address.`,
		Example: "  throughline controller gateway --kubeconfig cluster.yaml --proxy-address 198.18.2.1 --address-range 198.18.32.0/20",
	}, elect, func(log *slog.Logger) (reconcile.Planner, error) {
		options, err := gatewayOptions(addresses, ranges)
		if err != nil {
			return nil, err
		}
		proxy = gateway.NewProxy(options, log)
		return proxy.Planner, nil
	})
	cmd.PostRun = func(*cobra.Command, []string) { proxy.Shutdown() }
	cmd.Flags().StringSliceVar(&addresses, "proxy-address", nil, "this host's `IPs` at which nodes reach the HTTP proxy, one for each family (default: no HTTP listeners)")
	cmd.Flags().StringSliceVar(&ranges, "address-range", nil, "`CIDRs` whose addresses Gateways may ask for (default: each gets a cluster IP only)")
	return cmd
}

func gatewayOptions(addresses, ranges []string) (options gateway.Options, err error) {
	for _, text := range addresses {
		addr, err := netip.ParseAddr(text)
		switch {
		case err != nil || addr.Is4In6() || addr.Zone() != "" || !addr.IsGlobalUnicast():
			return options, fmt.Errorf("--proxy-address %q is not an IP address that other hosts can reach", text)
		case slices.ContainsFunc(options.ProxyAddresses, func(other netip.Addr) bool { return other.Is4() == addr.Is4() }):
			return options, errors.New("--proxy-address takes one address of each family")
		}
		options.ProxyAddresses = append(options.ProxyAddresses, addr)
	}
	for _, text := range ranges {
		prefix, err := netip.ParsePrefix(text)
		if err != nil {
			return options, fmt.Errorf("--address-range %q is not a CIDR such as 198.18.32.0/20", text)
		}
		options.AddressRanges = append(options.AddressRanges, prefix)
	}
	return options, nil
}

func membersCommand(elect NewElection) *cobra.Command {
	return plannerCommand(&cobra.Command{
		Use:     "members",
		Short:   "Keep the members of each NetworkService in EndpointSlices of 100",
		Example: "  throughline controller members --kubeconfig cluster.yaml",
	}, elect, func(*slog.Logger) (reconcile.Planner, error) { return members.New(), nil })
}
