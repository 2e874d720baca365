package trackrecord

const native = "native"

func iptables(release string) string { return "kube-proxy:$KUBE_PROXY/" + release }
func nftables(release string) string { return iptables(release) + ",mode=nftables" }

func of(implementation string, faults ...Fault) []Fault {
	for i := range faults {
		faults[i].Implementation = implementation
	}
	return faults
}

var (
	// lossRules are all that lost and refused packets can break.
	lossRules = []string{
		"restart-refuses-nothing", "restart-loses-nothing", "new-connections-succeed", "connection-survives", "connection-outlives-endpoint",
		"udp-flow-stays", "idle-flow-survives", "serves-while-proxy-is-down", "flows-survive-while-proxy-is-down",
		"rollback-keeps-services", "rollback-keeps-flows", "rollback-keeps-sources", "answer-comes-from-service", "udp-leaves-removed-backend",
	}
	staleUDP = []string{"udp-leaves-removed-backend", "removed-backend-gets-nothing-new", "changes-take-effect"}
	deadUDP  = []string{"new-connections-succeed", "udp-leaves-removed-backend", "changes-take-effect"}
)

func kubeProxy() []Fault {
	const newest, ipvs = "1.34.3", "kube-proxy:$IPVS,mode=ipvs"
	inIptables, inNftables, inIPVS := []string{"iptables"}, []string{"nftables"}, []string{"ipvs"}
	return of("kube-proxy",
		Fault{
			ID: "kubernetes#122740", First: "1.30.3", Last: "1.31.4", After: "1.32.2",
			Symptom: "Each start of kube-proxy moves UDP flows to other backends.",
			Rules:   []string{"udp-flow-stays", "idle-flow-survives", "rollback-keeps-flows"}, Protocol: "UDP", Scenario: "restart/udp-flows-stay", AtStart: true,
			Fails: iptables("1.31.4"), Passes: iptables("1.32.3"),
		},
		Fault{
			ID: unreported + "mode-change-gap", First: "1.31.4", Last: newest,
			Symptom: "A change of mode leaves the node without Service rules for a moment.",
			Cause:   "kube-proxy removes the rules of the other modes when it starts, and writes its own only after it has listed the Services.",
			Rules:   append(lossRules[:len(lossRules):len(lossRules)], "affinity-holds"), Scenario: "upgrade/rolling", AtModeChange: true,
			Fails: iptables(newest) + " -> " + nftables(newest), Passes: iptables("1.33.4") + " -> " + iptables(newest),
		},
		Fault{
			ID: "kubernetes#125467", First: "1.30.3", Last: "1.30.3", After: "1.31.4",
			Symptom: "A UDP flow stays on a backend that has stopped serving.",
			Rules:   staleUDP, Protocol: "UDP", Scenario: "udp/backend-stops-serving", Also: "slices/(unready|terminating.*)",
			Fails: iptables("1.30.3"), Passes: iptables("1.31.4"),
		},
		Fault{
			ID: "kubernetes#126934", First: "1.30.3", Last: "1.31.4", After: "1.32.2",
			Symptom: "Under the Local internal policy, UDP flows that found no backend never reach the node's next one.",
			Rules:   deadUDP, Protocol: "UDP", Scenario: "udp/local-backend-returns", Fails: iptables("1.30.3"), Passes: iptables("1.32.2"),
		},
		Fault{
			ID: unreported + "conntrack-ipv6-filter", First: "1.30.3", Last: "1.31.4", After: "1.32.2",
			Symptom: "Over IPv6, removing one backend moves the UDP flows of the others.",
			Cause:   "These releases run the program conntrack, whose version 1.4.7 ignores the address in `--dst-nat` for IPv6.",
			Rules:   []string{"udp-flow-stays"}, Protocol: "UDP", Scenario: "udp/backend-removed-ipv6", Also: "(udp|slices)/.*-ipv6",
			Fails: iptables("1.31.4"), Passes: iptables("1.32.3"),
		},
		Fault{
			ID: "kubernetes#129982", Before: "1.31.4", First: "1.32.2", Last: "1.32.2", After: "1.32.3",
			Symptom: "Unrelated changes move the UDP flows of a Service with two ports.",
			Rules:   []string{"udp-flow-stays"}, Protocol: "UDP", Scenario: "udp/two-ports", Fails: iptables("1.32.2"), Passes: iptables("1.32.3"),
		},
		Fault{
			ID: "kubernetes#130542", Before: "1.31.4", First: "1.32.2", Last: "1.33.4", After: newest,
			Symptom: "UDP flows stay on the old target port.",
			Rules:   staleUDP, Protocol: "UDP", Scenario: "service/change-target-port", Fails: iptables("1.32.2"), Passes: iptables(newest),
		},
		Fault{
			ID: "kubernetes#139628", Before: "1.32.2", First: "1.32.3", Last: newest,
			Symptom: "UDP flows stay on the old backends after a Service has scaled to zero.",
			Rules:   staleUDP, Protocol: "UDP", Scenario: "udp/scale-to-zero", Fails: iptables(newest), Passes: iptables("1.32.2"),
		},
		Fault{
			ID: "kubernetes#141371", First: "1.30.3", Last: newest,
			Symptom: "UDP flows outlive a dropped port or a deleted Service.",
			Rules:   staleUDP, Protocol: "UDP", Scenario: "udp/service-deleted", Also: "protocol/drop-udp", Fails: iptables(newest), Passes: native,
		},
		Fault{
			ID: unreported + "slice-before-service", Modes: inIptables, First: "1.30.3", Last: newest,
			Symptom: "UDP flows that began before their Service stay dead if its EndpointSlice is seen first.",
			Cause:   "Conntrack is cleaned only in a sync in which UDP endpoints changed, so flows that began untranslated stay so.",
			Rules:   deadUDP, Protocol: "UDP", Scenario: "slices/slices-before-service", Fails: iptables(newest), Passes: nftables(newest),
		},
		Fault{
			ID: unreported + "ranges-lifted", Modes: inIptables, First: newest, Last: newest, Race: true,
			Symptom: "UDP flows that source ranges shut out stay dead once the ranges are lifted.",
			Cause:   "The filter table loses its drop rule before the nat table changes, so a datagram in between is tracked untranslated.",
			Rules:   deadUDP, Protocol: "UDP", Scenario: "service/ranges-of-one-family", Fails: iptables(newest), Passes: nftables(newest),
		},
		Fault{
			ID: unreported + "published-not-serving", Before: "1.31.4", First: "1.32.2", Last: newest,
			Symptom: "With publishNotReadyAddresses, a change to another UDP Service moves the flows.",
			Cause:   "The cleanup of conntrack keeps only the flows of serving endpoints, while the rules also use those that are ready and not serving.",
			Rules:   []string{"udp-flow-stays"}, Protocol: "UDP", Scenario: "udp/publish-not-ready", Fails: iptables(newest), Passes: iptables("1.31.4"),
		},
		Fault{
			ID: unreported + "empty-endpoint-chain", Modes: inNftables, Before: "1.32.3", First: "1.33.4", Last: newest,
			Symptom: "After a restart, a backend that has come back refuses its share of new connections for good.",
			Cause:   "kube-proxy empties the chain of an endpoint that has left, and deletes it in a later sync. The next process finds the chain, and uses it without filling it again.",
			Rules:   append([]string{"new-connections-succeed", "every-backend-is-reached", "changes-take-effect"}, lossRules...), Scenario: "restart/backend-returns-while-down",
			Fails: nftables(newest), Passes: nftables("1.32.3"),
		},
		Fault{
			ID: "kubernetes#74383", First: "1.32.3", Last: newest,
			Symptom: "Under the Local external policy, a pod's connections to another node's node port are lost.",
			Rules:   []string{"new-connections-succeed", "every-backend-is-reached"}, Scenario: "service/external-local-from-pod", Fails: iptables(newest), Passes: native,
		},
		Fault{
			ID: "kubernetes#131765", Modes: inNftables, First: "1.31.4", Last: "1.33.4", After: newest,
			Symptom: "A node without a local backend drops its own traffic to a Local load balancer.",
			Rules:   []string{"new-connections-succeed"}, Scenario: "service/local-balancer-from-node", Fails: nftables("1.33.4"), Passes: nftables(newest),
		},
		Fault{
			ID: "kubernetes#134024", Modes: inNftables, First: "1.33.4", Last: "1.34.0", After: newest,
			Symptom: "No sync succeeds when local pods are told by the prefix of an interface's name.",
			Rules:   []string{"proxy-is-at-work"}, Scenario: "service/cluster-ip",
			Fails: nftables("1.33.4") + ",config=tools/trackrecord/interface-prefix.yaml", Passes: nftables(newest) + ",config=tools/trackrecord/interface-prefix.yaml",
		},
		Fault{
			ID: "kubernetes#117924", Modes: inNftables, First: "1.31.4", Last: newest,
			Symptom: "A segment outside the window resets a connection to a cluster IP.",
			Rules:   []string{"stray-segments-do-no-harm"}, Scenario: "connection/strays", Fails: nftables(newest), Passes: iptables(newest),
		},
		Fault{
			ID: unreported + "stray-at-node-port", First: "1.31.4", Last: newest,
			Symptom: "A segment outside the window resets a connection to a node port.",
			Cause:   "Conntrack finds the segment invalid and leaves it untranslated, so it reaches the node itself, which answers with a reset.",
			Rules:   []string{"stray-segments-do-no-harm"}, Scenario: "connection/strays-at-node-port", Fails: iptables(newest), Passes: native,
		},
		Fault{
			ID: "kubernetes#138183", Modes: inNftables, First: "1.31.4", Last: newest,
			Symptom: "Node ports stay on a node's old address after the Node has a new one.",
			Rules:   []string{"new-connections-succeed", "changes-take-effect"}, Scenario: "node/address-changes", Fails: nftables(newest), Passes: iptables(newest),
		},
		Fault{
			ID: "kubernetes#133767", First: "1.31.4", Last: newest,
			Symptom: "Rules that a firewall's reload has flushed do not come back.",
			Rules:   append([]string{"rules-come-back", "proxy-is-at-work", "changes-take-effect"}, lossRules...), Scenario: "node/nat-flushed", Also: "node/rules-flushed",
			Fails: iptables(newest), Passes: native,
		},
		Fault{
			ID: "kubernetes#97081", Modes: inIPVS, First: newest, Last: newest,
			Symptom: "Under the Local external policy, a node without a local backend sends outside traffic to other nodes' backends.",
			Rules:   []string{"only-backends-answer"}, Scenario: "service/external-local", Fails: ipvs, Passes: iptables(newest),
		},
		Fault{
			ID: unreported + "single-address-range", Modes: inIPVS, First: newest, Last: newest,
			Symptom: "A client that a source range of one address allows loses packets at every sync.",
			Cause:   "Entries of an ipset are compared as text, and the kernel lists a /32 without its length. So each sync deletes the entry and adds it again.",
			Rules:   lossRules, Scenario: "service/source-ranges", Fails: ipvs, Passes: iptables(newest),
		},
	)
}
