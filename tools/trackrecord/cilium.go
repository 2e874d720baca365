package main

import "github.com/throughline/throughline/scenarios/timeline"

func ciliumTarget(version string) string { return "cilium:$CILIUM/" + version }

func cilium(version string) side {
	return side{name: "Cilium " + version, flags: []string{"--target", ciliumTarget(version)}}
}

func ciliumRows() []row {
	const older, newer = "1.16.4", "1.17.1"
	upgrade := side{name: "Cilium " + older + " → " + newer, flags: []string{"--from", ciliumTarget(older), "--to", ciliumTarget(newer)}}
	noProtocols := side{
		name:  "Cilium " + newer + " with `bpf-lb-proto-diff=false`",
		flags: []string{"--target", ciliumTarget(newer) + ",config=tools/trackrecord/no-proto-diff.yaml"},
	}
	return []row{
		{
			bug: "cilium#9207: TCP and UDP on one port reach each other's backends", scenario: "protocol/tcp-and-udp-on-one-port",
			promise: timeline.Separation, fails: cilium(older), passes: cilium(newer),
		},
		{
			bug: "cilium#39358: pods lose an upgraded Service when its external policy becomes Local", scenario: "upgrade/edit-old-service",
			promise: timeline.Availability, fails: upgrade, besides: timeline.Source,
			passes: side{name: "Cilium " + newer + ", which breaks only `source`", flags: cilium(newer).flags},
		},
		{
			bug: "cilium#33434: a rollback breaks Services that have a protocol", scenario: "upgrade/service-made-on-new-build",
			promise: timeline.Continuity, fails: upgrade, passes: cilium(newer),
		},
		{
			bug: "cilium#37745: connected UDP sockets stay on a removed `ANY` backend", scenario: "udp/backend-removed",
			promise: timeline.Convergence, fails: noProtocols, passes: cilium(newer),
		},
	}
}
