package main

import "time"

// variants differ from kube-proxy in ways that Kubernetes allows.
func variants() []saboteur {
	return []saboteur{
		{name: "takes-turns", scenario: "^service/(even-shares|cluster-ip$|node-port$)|^slices/backend-replaced$", overlay: writing(
			edit{`random --probability 0\.50\d+`, "nth --every 2 --packet 0"}, edit{`random --probability 0\.33\d+`, "nth --every 3 --packet 0"},
			edit{`random --probability 0\.25\d+`, "nth --every 4 --packet 0"})},
		{name: "splits-45-28-28", scenario: "^service/(even-shares|cluster-ip)$", overlay: writing(edit{`probability 0\.33\d+`, "probability 0.45"})},
		{name: "counts-affinity-from-the-first-connection", scenario: "^service/affinity(-timeout|-everywhere)?$", overlay: writing(
			edit{`^(-A KUBE-SEP-.*) (-m recent --name \S+) --set (.*)$`, "$1 $2 ! --rcheck --seconds 2 $2 --set\n$1 $3"})},
		{name: "lags-behind-the-api", scenario: "^(slices/(unready|terminating)|service/(health-check|change-target-port))$", overlay: overlay{delay: 150 * time.Millisecond}},
		{name: "refuses-with-resets", scenario: "^service/(no-backend|undeclared)$", overlay: writing(edit{`^(.*-p tcp .*-j REJECT)$`, "$1 --reject-with tcp-reset"})},
		{name: "keeps-source-ports", scenario: "^service/(node-port|hairpin|source-port-collisions)$", overlay: writing(edit{` --random-fully`, ""})},
		{name: "tracks-tcp-liberally", scenario: "^connection/(strays|endings|bulk)$", overlay: overlay{flags: []string{"--conntrack-tcp-be-liberal"}}},
		{name: "clamps-segments", scenario: "^(packet/(path-mtu|every-size)|connection/bulk)$", overlay: forwarding(translated + "tcp flags syn tcp option maxseg size set 1200")},
		{name: "drops-all-that-is-invalid", scenario: "^(connection/(strays|endings)|restart/crash)$", overlay: at("prerouting", "-150", "ct state invalid drop")},
		{name: "resyncs-every-second", scenario: "^(service/no-leaks|restart/graceful|udp/backend-removed)$", overlay: overlay{flags: []string{"--iptables-sync-period=1s"}}},
	}
}
