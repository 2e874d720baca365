package trackrecord

func cilium() []Fault {
	const older, newer = "1.16.4", "1.17.1"
	const oldAgent, agent = "cilium:$CILIUM/" + older, "cilium:$CILIUM/" + newer
	return of("cilium",
		Fault{
			ID: "cilium#9207", First: older, Last: older, After: newer,
			Symptom: "TCP and UDP on one port reach each other's backends.",
			Rules:   []string{"protocols-stay-apart", "answer-comes-from-service"}, Scenario: "protocol/tcp-and-udp-on-one-port", Also: "protocol/.*", Fails: oldAgent, Passes: agent,
		},
		Fault{
			ID: "cilium#39358", Before: older, First: newer, Last: newer,
			Symptom: "Pods lose an upgraded Service when its external policy becomes Local.",
			Rules:   []string{"new-connections-succeed", "udp-flow-stays"}, Scenario: "upgrade/edit-old-service", Fails: oldAgent + " -> " + agent, Passes: native,
		},
		Fault{
			ID: "cilium#33434", First: older, Last: older, After: newer,
			Symptom: "A rollback breaks the Services that were made on the newer release.",
			Rules:   []string{"rollback-keeps-flows", "rollback-keeps-services"}, Scenario: "upgrade/service-made-on-new-build", Fails: oldAgent + " -> " + agent, Passes: agent,
		},
		Fault{
			ID: "cilium#37745", First: newer, Last: newer,
			Symptom: "Connected UDP sockets stay on a removed backend whose protocol is ANY.",
			Rules:   staleUDP, Protocol: "UDP", Scenario: "udp/backend-removed", Also: "slices/backend-replaced|service/affinity",
			Fails: agent + ",config=tools/trackrecord/no-proto-diff.yaml", Passes: agent,
		},
		Fault{
			ID: "cilium#36821", First: newer, Last: newer, After: "1.18.0",
			Symptom: "An EndpointSlice that was deleted while the watch was broken keeps its backends.",
			Rules:   []string{"removed-backend-gets-nothing-new", "udp-leaves-removed-backend", "changes-take-effect"}, Scenario: "slices/relist", Fails: agent, Passes: iptables("1.34.3"),
		},
		Fault{
			ID: "cilium#40969", First: newer, Last: newer,
			Symptom: "Connections through a node port are reset when their terminating backend stops serving.",
			Rules:   []string{"connection-outlives-endpoint"}, Scenario: "slices/terminating", Also: "slices/terminating-local", Fails: agent, Passes: iptables("1.34.3"),
		},
		Fault{
			ID: unreported + "sockets-outlive-service", First: newer, Last: newer,
			Symptom: "Connected UDP sockets outlive a dropped port or a deleted Service.",
			Cause:   "The agent ends such a socket when its Service loses the backend, but not when the Service or the port goes.",
			Rules:   append(staleUDP[:len(staleUDP):len(staleUDP)], "answer-comes-from-service"), Protocol: "UDP", Scenario: "protocol/drop-udp", Also: "udp/service-deleted", Fails: agent, Passes: native,
		},
		Fault{
			ID: unreported + "affinity-rewritten", First: newer, Last: newer, Race: true,
			Symptom: "A client's affinity keeps changing while it has older flows on several backends.",
			Cause:   "Where Cilium balances packets, each packet rewrites its client's affinity.",
			Rules:   []string{"changes-take-effect", "affinity-holds"}, Scenario: "service/switch-affinity", Fails: agent, Passes: iptables("1.34.3"),
		},
		Fault{
			ID: unreported + "reverse-entry-deleted", First: older, Last: newer,
			Symptom: "After the external policy becomes Local, a connected UDP socket gets its answers from the backend's address.",
			Cause:   "The frontend gets a second entry with another ID, and the socket's reverse entry, which has the first, is deleted as stale.",
			Rules:   []string{"answer-comes-from-service"}, Protocol: "UDP", Scenario: "upgrade/edit-old-service", Fails: agent, Passes: iptables("1.34.3"),
		},
	)
}
