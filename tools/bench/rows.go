package main

// benchmark is one Go benchmark, which measures both sides of its rows in turns.
type benchmark struct {
	// name is what FOCUS matches.
	name, pkg, function string
	// times is for -benchtime. Zero means once.
	times int
	rows  []row
}

// row is one line of the table. Its fields ours, peer and judged name metrics of the benchmark.
type row struct {
	what, unit     string
	ours           string
	peer, peerName string
	// judged is a ratio, or empty if the goal is about ours itself.
	judged string
	goal   goal
}

const (
	ciliumName  = "Cilium"
	releaseName = "the release"
	engine      = "conformance/engine"
	scale       = "conformance/internal/scale"
)

var benchmarks = []benchmark{
	{name: "release-native", pkg: "tools/bench", function: "BenchmarkNativeBesideTheRelease", rows: []row{
		{"The release's scenarios on `native`", "s", "catalog-s", "released-catalog-s", releaseName, "catalog-ratio", atMost(0.5)},
		{"The label `quick` on `native`", "s", "quick-s", "released-quick-s", "the release's scenarios on the release", "quick-ratio", atMost(0.2)},
	}},
	{name: "release-kube-proxy", pkg: "tools/bench", function: "BenchmarkKubeProxyBesideTheRelease", rows: []row{
		{"One of the release's scenarios on kube-proxy", "s", "scenario-s", "released-scenario-s", releaseName, "scenario-ratio", atMost(0.5)},
	}},
	{name: "release-build", pkg: "tools/bench", function: "BenchmarkColdBuild", rows: []row{
		{"A cold build for `make conformance`", "s", "build-s", "released-build-s", releaseName, "build-ratio", atMost(0.7)},
	}},
	{name: "packet-established", pkg: "datapath/cilium", function: "BenchmarkEstablishedPacket", rows: []row{
		{"Established node-port packet with source NAT", "ns", "ours-ns", "peer-ns", ciliumName, "ratio", atMost(0.25)},
	}},
	{name: "packet-first", pkg: "datapath/cilium", function: "BenchmarkFirstPacket", rows: []row{
		{"First packet of such a flow", "ns", "ours-ns", "peer-ns", ciliumName, "ratio", atMost(0.5)},
	}},
	{name: "packet-first-preallocated", pkg: "datapath/cilium", function: "BenchmarkFirstPacketPreallocated", rows: []row{
		{"The same with `--preallocate-flows`", "ns", "ours-ns", "peer-ns", ciliumName, "ratio", atMost(0.5)},
	}},
	{name: "packet-direct", pkg: scale, function: "BenchmarkDirect", rows: []row{
		{"Packet between two pods that uses no Service", "µs", "packet-us", "peer-packet-us", "kube-proxy nftables", "packet-ratio", atMost(1.1)},
	}},
	{name: "packet-balancer", pkg: "datapath/balancer", function: "BenchmarkEstablishedPacket", rows: []row{
		{"Established packet through the XDP balancer", "ns", "ours-ns", "peer-ns", "the floor", "ratio", atMost(1.25)},
	}},
	{name: "agent-connect", pkg: scale, function: "BenchmarkConnect", rows: []row{
		{"New TCP connection, 1,000 Services", "µs", "connect-us", "peer-connect-us", "kube-proxy nftables", "connect-ratio", atMost(1)},
	}},
	{name: "agent-sync", pkg: scale, function: "BenchmarkSync", rows: []row{
		{"Cold sync, 1,000 Services", "ms", "cold-ms", "peer-cold-ms", "kube-proxy's fastest", "cold-ratio", atMost(0.1)},
		{"One change until traffic follows, 1,000 Services", "ms", "change-ms", "peer-change-ms", "kube-proxy's fastest", "change-ratio", atMost(0.25)},
	}},
	{name: "agent-memory", pkg: scale, function: "BenchmarkMemory", rows: []row{
		{"Resident memory, 10,000 Services", "MB", "rss-MB", "peer-rss-MB", "kube-proxy iptables-legacy", "rss-ratio", atMost(0.5)},
	}},
	{name: "agent-growth", pkg: scale, function: "BenchmarkGrowth", rows: []row{
		{"New TCP connection, 100,000 Services", "µs", "connect-100k-us", "connect-1k-us", "itself at 1,000", "connect-ratio", atMost(1.1)},
		{"One change, 100,000 Services", "ms", "change-100k-ms", "change-1k-ms", "itself at 1,000", "change-ratio", atMost(1.1)},
		{"Cold sync, 100,000 Services (ratio per Service)", "ms", "cold-100k-ms", "cold-10k-ms", "itself at 10,000", "cold-growth", atMost(1)},
		{"Resident memory, 100,000 Services (ratio per Service)", "MB", "rss-100k-MB", "rss-10k-MB", "itself at 10,000", "rss-growth", atMost(1)},
	}},
	{name: "held-sockets", pkg: engine, function: "BenchmarkHeldSockets", rows: []row{
		{what: "Of 10,000 sockets, kept through an upgrade and rollback on `netns`", ours: "flows-kept", goal: atLeast(10_000)},
	}},
	{name: "held-flows", pkg: "conformance/internal/tier/simulated", function: "BenchmarkHeldFlows", rows: []row{
		{what: "Of 1,000,000 flows, the same on `sim`", ours: "flows-kept", goal: atLeast(1_000_000)},
	}},
	{name: "outage", pkg: engine, function: "BenchmarkOutage", rows: []row{
		{what: "Of 100 total outages of 5 ms, noticed", ours: "noticed/100", goal: atLeast(99)},
	}},
	{name: "seeds", pkg: "sim/explore", function: "BenchmarkSeeds", times: 1000, rows: []row{
		{what: "Seeds explored in a second of one core", ours: "seeds/core-second", goal: atLeast(40)},
	}},
	{name: "fleet", pkg: "sim/fleet", function: "BenchmarkDay", rows: []row{
		{what: "A day of churn on 15,000 nodes", unit: "× real time", ours: "x-real-time", goal: atLeast(1000)},
		{what: "Its peak memory", unit: "MiB", ours: "peak-MiB", goal: atMost(2048)},
	}},
}
