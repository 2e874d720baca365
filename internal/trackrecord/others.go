package trackrecord

import "slices"

func calico() []Fault {
	const release, felix = "3.32.1", "calico:$CALICO,mode=ebpf"
	ebpf, proxy := []string{"ebpf"}, iptables("1.34.3")
	return of("calico",
		Fault{
			ID: unreported + "no-terminating-fallback", Modes: ebpf, First: release, Last: release,
			Symptom: "New connections are refused while a Service has only terminating backends that still serve.",
			Cause:   "Felix counts only ready endpoints among a frontend's backends.",
			Rules:   []string{"new-connections-succeed", "udp-leaves-removed-backend"}, Scenario: "slices/terminating", Also: "service/health-check|slices/terminating-.*", Fails: felix, Passes: proxy,
		},
		Fault{
			ID: unreported + "unready-keeps-flows", Modes: ebpf, First: release, Last: release,
			Symptom: "UDP flows stay on a backend that is no longer ready.",
			Cause:   "The scan for stale flows takes every listed endpoint for active, whatever its conditions.",
			Rules:   staleUDP, Protocol: "UDP", Scenario: "slices/unready", Fails: felix, Passes: proxy,
		},
		Fault{
			ID: unreported + "later-fragments-dropped", Modes: ebpf, First: release, Last: release,
			Symptom: "Fragmented UDP datagrams to a Service are lost.",
			Cause:   "The first fragment is recorded under the backend's address, and the later ones are looked up under the Service's. A last fragment that is shorter than a UDP header is dropped too.",
			Rules:   []string{"new-connections-succeed", "udp-flow-stays"}, Protocol: "UDP", Scenario: "packet/fragments", Fails: felix, Passes: proxy,
		},
		Fault{
			ID: unreported + "internal-policy-hides-node-port", Modes: ebpf, First: release, Last: release,
			Symptom: "Under the Local internal policy, a node port on a node without a backend does not work.",
			Cause:   "Felix then leaves out the node port's wildcard entry, by which the backend's node recognises traffic that another node has tunnelled to it.",
			Rules:   []string{"new-connections-succeed"}, Scenario: "service/internal-local", Fails: felix, Passes: proxy,
		},
		Fault{
			ID: unreported + "node-port-affinity-swept", Modes: ebpf, First: release, Last: release, Race: true,
			Symptom: "A client can lose its affinity at a sync if it comes by another node's node port.",
			Cause:   "The backend's node keeps the affinity under the first node's address, which its cleanup takes for an unknown frontend.",
			Rules:   []string{"affinity-holds"}, Scenario: "service/affinity", Fails: felix, Passes: proxy,
		},
		Fault{
			ID: unreported + "scan-splits-flow", Modes: ebpf, First: release, Last: release, Race: true,
			Symptom: "A UDP flow whose backend has left is dropped, or its requests come back to the client.",
			Cause:   "The scan for stale flows deletes a flow's two entries one by one, while packets make new ones. A reverse entry that is left blocks the new flow. A forward entry that is left can lead to the entry that a late answer has made, whose direction is the opposite.",
			Rules:   []string{"udp-flow-stays", "only-backends-answer", "payload-is-intact"}, Protocol: "UDP", Scenario: "service/affinity", Fails: felix, Passes: proxy,
		},
		Fault{
			ID: unreported + "update-denies-briefly", Modes: ebpf, First: release, Last: release, Race: true,
			Symptom: "A pod loses packets for some milliseconds whenever Felix updates its endpoint.",
			Cause:   "Felix looks for its program among the tc filters, although it has attached it with tcx. So it takes the endpoint for a new one, and puts the policy that denies all in place before the real one.",
			Rules:   []string{"bystanders-do-not-notice", "new-connections-succeed"}, Scenario: "policy/no-gap-at-restart", Also: "policy/new-pod-is-isolated|slices/backend-replaced|service/affinity", Fails: felix, Passes: "calico:$CALICO",
		},
	)
}

func kubeNetworkPolicies() []Fault {
	const commit, engine = "5f81cc3", "kube-network-policies:$KUBE_NETWORK_POLICIES"
	return of("kube-network-policies",
		Fault{
			ID: unreported + "open-while-down", First: commit, Last: commit,
			Symptom: "No policy is enforced on new connections from the end of one process until the next has listed everything.",
			Cause:   "That is the purpose of `--fail-open`, which is the default. Without it, a graceful stop removes the rules.",
			Rules:   []string{"denied-traffic-is-dropped"}, Scenario: "policy/no-gap-at-restart", Also: "policy/new-pod-is-isolated", Fails: engine, Passes: native,
		},
		Fault{
			ID: unreported + "new-pod-is-not-queued", First: commit, Last: commit,
			Symptom: "A new pod is not isolated until the next sync.",
			Cause:   "Only the packets of addresses in an nftables set are judged, and nothing holds a pod back until a sync has added its own.",
			Rules:   []string{"new-pod-is-isolated"}, Scenario: "policy/new-pod-is-isolated", Fails: engine, Passes: native,
		},
		Fault{
			ID: unreported + "sync-empties-queue", First: commit, Last: commit, Race: true,
			Symptom: "Allowed connections lose their first packet at a sync, or when the process ends.",
			Cause:   "Each sync deletes the table and adds it again. The kernel drops the packets that wait for a verdict when a hook goes, and when their reader does.",
			Rules:   []string{"new-connections-succeed", "serves-while-proxy-is-down", "restart-loses-nothing"}, Scenario: "policy/no-gap-at-restart", Also: "policy/replies", Fails: engine, Passes: native,
		},
	)
}

func others() []Fault {
	const router, traefik, kpng = "2.11.1", "3.7.1", "edb81cd"
	const firewall, gateway, proxy = "kube-router:$KUBE_ROUTER", "traefik:$TRAEFIK", "kpng:$KPNG"
	return slices.Concat(of("kube-router",
		Fault{
			ID: unreported + "blocks-share-a-set", First: router, Last: router,
			Symptom: "One ipBlock's exception also takes the address away from another block of the rule.",
			Cause:   "A rule's blocks share one ipset.",
			Rules:   []string{"new-connections-succeed"}, Scenario: "policy/address-blocks", Fails: firewall, Passes: native,
		},
		Fault{
			ID: unreported + "named-ports-too-wide", First: router, Last: router,
			Symptom: "Named ports allow traffic that the policy forbids, and forbid some that it allows.",
			Cause:   "An egress rule with a named port and no peers allows that number at any destination. The ipsets of ingress named ports are numbered in the order of a Go map, and swap between syncs.",
			Rules:   []string{"denied-traffic-is-dropped", "new-connections-succeed"}, Scenario: "policy/named-ports", Fails: firewall, Passes: native,
		},
		Fault{
			ID: unreported + "new-pod-is-open", First: router, Last: router,
			Symptom: "A new pod is not isolated until the next sync.",
			Cause:   "No network plugin holds the pod back.",
			Rules:   []string{"new-pod-is-isolated"}, Scenario: "policy/new-pod-is-isolated", Fails: firewall, Passes: "calico:$CALICO",
		},
	), of("traefik",
		Fault{
			ID: unreported + "path-outranks-hostname", First: traefik, Last: traefik,
			Symptom: "An exact path outranks a more specific hostname, which the specification puts first.",
			Cause:   "A route's priority is one sum over its matches, in which an exact path weighs most. traefik#9681 is related.",
			Rules:   []string{"requests-follow-routes"}, Scenario: "gateway/http-matches", Fails: gateway, Passes: native,
		},
		Fault{
			ID: "traefik#10458", First: traefik, Last: traefik,
			Symptom: "A new instance listens, and reports healthy, before it has its routes.",
			Rules:   []string{"gateway-starts-with-its-routes"}, Scenario: "gateway/http-routes-late", Fails: gateway, Passes: native,
		},
	), of("kpng",
		Fault{
			ID: unreported + "start-deletes-flows", First: kpng, Last: kpng,
			Symptom: "Each start breaks open connections.",
			Cause:   "Every Service counts as new at a start, so its conntrack entries are deleted, those of TCP too.",
			Rules:   append([]string{"udp-flow-stays"}, lossRules...), Scenario: "restart/udp-flows-stay", Also: "restart/(during-api-outage|late-resources)|connection/idle-through-restart", AtStart: true, Fails: proxy, Passes: iptables("1.34.3"),
		},
		Fault{
			ID: unreported + "tombstone-panic", First: kpng, Last: kpng,
			Symptom: "It crashes when it has missed the deletion of an EndpointSlice.",
			Cause:   "The handler of a deleted slice panics on the marker that stands for such a deletion.",
			Rules:   []string{"component-does-not-crash"}, Scenario: "slices/relist", Fails: proxy, Passes: iptables("1.34.3"),
		},
		Fault{
			ID: unreported + "pods-not-masqueraded", First: kpng, Last: kpng,
			Symptom: "A pod's connections to another node's node port are lost.",
			Cause:   "Traffic from the pods' range is not masqueraded, so the backend answers the pod directly.",
			Rules:   append([]string{"new-connections-succeed"}, lossRules...), Scenario: "service/node-port", Fails: proxy, Passes: iptables("1.34.3"),
		},
	))
}
