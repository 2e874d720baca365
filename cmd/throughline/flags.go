package main

import (
	"github.com/spf13/cobra"

	"github.com/throughline/throughline/conformance/engine"
)

const targetsHelp = `A target is one of these, or the path of a target file:
  native[:v1|v2|v3][,proto-diff=false][,subset=gke|steady]
  kube-proxy:SOURCE[,mode=iptables|nftables|ipvs][,config=FILE][,min-sync=DURATION]
  cilium:SOURCE[,config=FILE]
  calico:SOURCE[,mode=iptables|nftables|ebpf]
  kpng:SOURCE, kube-network-policies:SOURCE, kube-router:SOURCE, traefik:SOURCE
  cilium-bpf:DIR[,snat=IP]
A SOURCE is a program, a folder, an image's archive or layout, or an image's name.`

const withHelp = "the `target` that fills the roles which the one under test leaves empty (default native)"

func addTargetFlags(command *cobra.Command, o *engine.Options) {
	command.Flags().StringVar(&o.Target, "target", "", "the `target` to test (default native)")
	command.Flags().StringVar(&o.From, "from", "", "the older `target` of an upgrade")
	command.Flags().StringVar(&o.To, "to", "", "the newer `target` of an upgrade")
	command.Flags().StringVar(&o.With, "with", "", withHelp)
	for _, name := range []string{"target", "from", "to", "with"} {
		complete(command, name, cobra.ShellCompDirectiveDefault, "native", "native:v1", "native:v2", "native:v3")
	}
}

func complete(command *cobra.Command, flag string, directive cobra.ShellCompDirective, values ...string) {
	cobra.CheckErr(command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, directive)))
}

func addSelectionFlags(command *cobra.Command, s *engine.Selection) {
	command.Flags().StringVar(&s.Focus, "focus", "", "only scenarios whose names match this `regex`")
	command.Flags().StringVar(&s.Label, "label", "", "only scenarios whose labels fit this `expression`, such as 'udp && !ipv6'")
	command.Flags().StringVar(&s.Shard, "shard", "", "only part `I/N` of the scenarios, with I from 1")
}
