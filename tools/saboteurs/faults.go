package main

// Rules that several faults break.
var (
	ends       = rule("connection-end-arrives")
	idles      = rule("idle-flow-survives")
	fails      = rule("new-connections-succeed")
	strays     = rule("only-backends-answer")
	lingers    = rule("removed-backend-gets-nothing-new")
	uneven     = rule("shares-are-even")
	twice      = rule("delivered-once")
	bystanders = rule("bystanders-do-not-notice")
	leaks      = rule("nothing-leaks")
)

const (
	pods, outside, balancers = "198.19.0.0/16", "198.18.2.0/24", "198.18.16.0/20"
	// translated matches a Service's packets, and direct those that pass between pods.
	translated, direct = "ct status dnat ", "ct status & dnat == 0 ip saddr " + pods + " ip daddr " + pods + " "
	// startedBefore succeeds at every start but the first.
	startedBefore = `{ [ -e "$STATE_DIR/started" ] || ! touch "$STATE_DIR/started"; }`
)

func faults() []saboteur {
	return []saboteur{
		// A connection's life.
		{"drops-every-fin", "connection/endings", ends, forwarding(translated + "tcp flags & fin == fin drop")},
		{"drops-backends-fins", "connection/endings", ends, forwarding(translated + "ct direction reply tcp flags & fin == fin drop")},
		{"drops-clients-resets", "connection/endings", ends, forwarding(translated + "ct direction original tcp flags & rst == rst drop")},
		{"drops-backends-resets", "connection/endings", ends, forwarding(translated + "ct direction reply tcp flags & rst == rst drop")},
		{"forgets-idle-connections", "connection/idle", idles, conntrack(map[string]string{"tcp_timeout_established": "5"})},
		{"forgets-idle-udp-flows", "connection/idle", idles, conntrack(map[string]string{"udp_timeout": "8", "udp_timeout_stream": "8"})},
		{"stalls-long-uploads", "connection/bulk", fails, forwarding(translated + "ct original bytes > 10000000 drop")},
		{"stalls-long-downloads", "connection/bulk", fails, forwarding(translated + "ct reply bytes > 25000000 drop")},
		{"resets-on-a-stray-segment", "connection/strays", rule("stray-segments-do-no-harm"), writing(edit{`^.*--ctstate INVALID.*\n`, ""})},
		{"forgets-connections-at-each-sync", "slices/backend-replaced", rule("connection-survives"), overlay{afterSync: "conntrack -D -p tcp --reply-port-src 8080"}},

		// Packets.
		{"drops-one-size", "packet/every-size", rule("udp-flow-stays"), forwarding(translated + "udp length 777 drop")},
		{"changes-a-byte", "packet/every-size", rule("payload-is-intact"), forwarding("udp dport 8053 udp length > 1000 @th,4000,8 set 0x55")},
		{"drops-later-fragments", "packet/fragments", fails, at("prerouting", "-500", "ip frag-off & 0x1fff != 0 drop")},
		{"drops-datagrams-without-checksum", "packet/zero-checksum", fails, forwarding("udp checksum 0 drop")},
		{"hides-a-narrow-hop", "packet/path-mtu", fails, at("output", "0", "icmp code frag-needed icmp type destination-unreachable drop")},
		{"hides-backends-refusals", "packet/icmp-errors", rule("empty-service-refuses"), forwarding("icmp type destination-unreachable drop")},
		{"mends-wrong-checksums", "packet/malformed", rule("malformed-is-dropped"), at("prerouting", "-300", "udp dport 53 udp checksum set 0")},
		{"answers-from-another-port", "service/cluster-ip", rule("answer-comes-from-service"), at("postrouting", "200", "udp sport 53 udp sport set 54")},

		// Exactly once, and evenly.
		{"doubles-datagrams", "service/cluster-ip", twice, at("postrouting", "200", `udp dport 8053 oifname "pod*" dup to ip daddr`)},
		{"doubles-answers", "service/cluster-ip", twice, at("postrouting", "200", `udp sport 53 oifname "pod*" dup to ip daddr`)},
		{"splits-90-5-5", "service/even-shares", uneven, writing(edit{`probability 0\.33\d+`, "probability 0.9"})},
		{"starves-one-backend", "service/even-shares", uneven, writing(edit{`probability 0\.50\d+`, "probability 0.96"})},
		{"favours-one-of-four", "service/even-shares-from-outside", uneven, writing(edit{`probability 0\.25\d+`, "probability 0.62"})},
		{"never-picks-the-last", "service/cluster-ip", rule("every-backend-is-reached"), writing(edit{`probability 0\.50\d+`, "probability 1.0"})},

		// What must not be touched.
		{"drops-direct-connections", "service/cluster-ip", bystanders, forwarding(direct + "meta l4proto tcp drop")},
		{"drops-direct-datagrams", "service/cluster-ip", bystanders, forwarding(direct + "meta l4proto udp drop")},
		{"drops-datagrams-that-leave", "service/cluster-ip", bystanders, forwarding("ct state new ip daddr " + outside + " meta l4proto udp drop")},
		{"shuts-pods-out-of-their-node", "service/cluster-ip", bystanders, at("input", "0", "ct state new ip saddr "+pods+" drop")},
		{"masquerades-direct-traffic", "service/cluster-ip", bystanders, forwarding(direct + "meta mark set 0x4000")},
		{"answers-on-every-port", "service/undeclared", strays, writing(edit{`(/app:tcp-80 cluster IP".*) --dport 80 `, "$1 "})},
		{"answers-on-the-next-port", "service/undeclared", strays, writing(edit{`(/app:tcp-80 loadbalancer IP".*) --dport 80 `, "$1 --dport 80:81 "})},
		{"takes-udp-for-tcp", "service/undeclared", rule("protocols-stay-apart"), writing(
			edit{`^(.*/app:tcp-80 cluster IP") -m tcp -p tcp (.*)$`, "$0\n$1 -m udp -p udp $2"}, edit{`^(.*) -m tcp -p tcp (-j DNAT.*:8080)$`, "$0\n$1 -m udp -p udp $2"})},
		{"serves-another-proxys-services", "service/undeclared", strays, overlay{queries: []edit{{`service-proxy-name`, "no-such-label"}}}},

		// Leaks.
		{"leaks-services-chains", "service/no-leaks", leaks, writing(edit{`^-X KUBE-SVC-.*\n`, ""})},
		{"leaks-endpoints-chains", "service/no-leaks", leaks, writing(edit{`^-X KUBE-SEP-.*\n`, ""})},
		{"leaks-set-elements", "service/no-leaks", leaks, overlay{
			nft:       "table ip saboteur { set seen { type ipv4_addr; }; }",
			afterSync: `grep -o -e '-d 198[0-9.]*' | sed 's/-d \(.*\)/add element ip saboteur seen { \1 }/' | nft -f -`,
		}},

		// The Service API.
		{"ignores-ip-mode", "service/ip-mode-proxy", rule("proxied-address-is-left-alone"), believing(edit{`"ipMode":"Proxy"`, `"ipMode":"VIP"`})},
		{"ignores-hints", "service/same-zone", strays, believing(edit{`"hints"`, `"ignored"`})},
		{"ignores-the-internal-policy", "service/internal-local", strays, believing(edit{`"internalTrafficPolicy":"Local"`, `"internalTrafficPolicy":"Cluster"`})},
		{"ignores-the-external-policy", "service/external-local", rule("source-is-kept"), believing(edit{`"externalTrafficPolicy":"Local"`, `"externalTrafficPolicy":"Cluster"`})},
		{"ignores-affinity", "service/affinity-everywhere", rule("affinity-holds"), believing(edit{`"ClientIP"`, `"None"`})},
		{"ignores-affinity-under-local", "service/affinity-everywhere", rule("affinity-holds"), writing(edit{`^-A KUBE-SVL-.*--rcheck.*\n`, ""})},
		{"ignores-source-ranges", "service/source-ranges", rule("source-ranges-hold"), believing(edit{`"loadBalancerSourceRanges"`, `"ignored"`})},
		{"ignores-external-name", "service/external-name", lingers, believing(edit{`^.*("ExternalName"|"DELETED").*\n`, ""})},
		{"takes-unready-for-ready", "slices/unready", lingers, believing(edit{`"ready":false`, `"ready":true`})},
		{"takes-serving-for-ready", "service/publish-not-ready", rule("every-backend-is-reached"), believing(edit{`"ready":true,"serving":false`, `"ready":false,"serving":false`})},
		{"never-uses-terminating", "slices/terminating-everywhere", fails, believing(edit{`"serving":true,"terminating":true`, `"serving":false,"terminating":true`})},
		{"keeps-the-old-target-port", "service/change-target-port", lingers, believing(edit{`^.*"port":7070.*\n`, ""})},
		{"calls-terminating-healthy", "service/health-check", rule("health-check-fails"), believing(edit{`"ready":false,"serving":true`, `"ready":true,"serving":true`})},
		{"shuts-the-health-check", "service/health-check", rule("health-check-passes"), at("input", "0", "tcp dport 30000-32767 reject")},
		{"ignores-the-leaving-taint", "node/proxy-health", rule("proxy-reports-its-health"), believing(edit{`ToBeDeleted`, "Ignored"})},
		{"drops-in-place-of-refusing", "service/no-backend", rule("empty-service-refuses"), writing(edit{`-j REJECT`, "-j DROP"})},
		{"forgets-hairpin", "service/hairpin", fails, writing(edit{`^-A KUBE-SEP-.*-j KUBE-MARK-MASQ\n`, ""})},
		{"masquerades-every-pod", "service/cluster-ip", rule("source-is-kept"), overlay{flags: []string{"--masquerade-all"}}},
		{"forgets-the-nodes-own-clients", "service/node-client", fails, at("output", "-200", "ip daddr "+balancers+" drop")},
		{"forgets-ipv6", "service/dual-stack", rule("proxy-is-at-work"), writing(edit{`^-A KUBE-SERVICES .*-d 2001:.*\n`, ""})},

		// Restarts, and a node's troubles.
		{"removes-its-rules-as-it-stops", "restart/graceful", rule("serves-while-proxy-is-down", "restart-refuses-nothing"), overlay{atStop: "iptables -t nat -F KUBE-SERVICES"}},
		{"flushes-conntrack-as-it-starts", "connection/idle-through-restart", idles, overlay{atStart: "conntrack -F"}},
		{"hangs-after-a-restart", "restart/crash", rule("proxy-is-at-work"), overlay{atStart: startedBefore + " && sleep 600"}},
		{"trusts-its-disk-after-a-reboot", "node/reboot", rule("rules-come-back"), overlay{atStart: startedBefore + " && ! iptables -t nat -S KUBE-SERVICES && sleep 600"}},
		{"dies-when-an-endpoint-terminates", "slices/terminating", rule("component-does-not-crash"), overlay{afterSync: `grep -q 'app:tcp-80 -> 198.19.1.[5-9]' && kill -SEGV $KUBE_PROXY_PID`}},
	}
}
