package main

import "github.com/throughline/throughline/scenarios/timeline"

func ciliumTarget(version string) string { return "cilium-bpf:$CILIUM/" + version }

func cilium(version string) side {
	return side{name: "Cilium's programs " + version, flags: []string{"--target", ciliumTarget(version)}}
}

// ciliumUpgrade starts from the last release that was blind to protocols.
func ciliumUpgrade(to string) side {
	const from = "1.16.4"
	return side{name: "Cilium's programs " + from + " → " + to, flags: []string{"--from", ciliumTarget(from), "--to", ciliumTarget(to)}}
}

// ciliumRows run Cilium's programs under the project's map writer, not Cilium's agent.
func ciliumRows() []row {
	return []row{
		{
			bug: "cilium#9207: TCP and UDP on one port reach each other's backends", scenario: "protocol/tcp-and-udp-on-one-port",
			promise: timeline.Separation, fails: cilium("1.16.4"), passes: cilium("1.17.1"),
		},
		{
			bug: "cilium#39358: pods lose an upgraded Service when its external policy becomes Local", scenario: "upgrade/edit-old-service",
			promise: timeline.Availability, fails: ciliumUpgrade("1.17.1"), passes: ciliumUpgrade("1.18"),
		},
		{
			bug:      "cilium#33434: a rollback breaks Services that have a protocol (upstream accepts it, so it shows as a waiver)",
			scenario: "upgrade/service-made-on-new-build", waived: true,
			promise: timeline.Continuity, fails: ciliumUpgrade("1.17.1"), passes: cilium("1.17.1"),
		},
		{
			bug: "cilium#33434: flows survive an upgrade and its rollback only while their `ANY` entries are kept", scenario: "upgrade/rolling",
			promise: timeline.Continuity, fails: ciliumUpgrade("1.18"), passes: ciliumUpgrade("1.17.1"),
		},
	}
}
