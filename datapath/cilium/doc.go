// Package cilium runs a user's compiled Cilium programs, bpf_host.o and
// bpf_sock.o, under the native agent's planner. It loads them, and writes their
// maps by the rules of their version. None of Cilium's own agent runs.
//
// # On each node
//
//   - cil_from_netdev and cil_to_netdev run on the uplink, and every cil_sock program on the node's cgroup. A 1.16 object built
//     outside an agent cannot be told its device, so its reverse-NAT tail call takes the place of cil_to_netdev.
//   - All nodes share the one source-NAT address of the objects. So a small program swaps it, on the wire, for the first
//     address of the node's pod range, which is the source that a remote backend sees.
//   - Maps and links are pinned. The next version adopts each map by its job, whatever its name, and updates the links. Maps of
//     flows have 65,536 entries, and nothing but LRU eviction frees them.
//   - The writer aborts a connected UDP socket whose backend has left, since the programs choose only at connect. It finds the
//     pods through $NETNS_DIR.
//
// The writer differs from Cilium's agent on purpose, so that a failure points at the programs. Each entry has backend rows of
// its own, and no backend ID is used twice. Both scopes of an entry share a reverse-NAT index. A listed backend that does not
// serve keeps its row for TCP. Rows are deleted only once no packet can be reading them. A pod reaches another node's node port
// over the wire, not through the socket programs.
//
// # Benchmarks
//
//	sudo THROUGHLINE_CILIUM=$PWD/objects/1.17.1 go test -run '^$' -bench . -benchtime 1x ./datapath/cilium
//
// This times cil_from_netdev, and the native ingress and egress programs together, on TCP from an outside client to a node port
// whose 16 backends are on another node. Both have room for 32,768 flows. The kernel runs each program in short, alternating
// rounds, behind a wrapper that restores the 80-byte frame. A benchmark fails unless verdicts, frames and flow counts show the
// intended path.
//
// The metric wrapper-ns is the median round of a program that only returns. The metrics ours-ns and peer-ns are each program's
// median round less that, and ratio compares them. The wrapper is left in both for gross-ratio.
//
// Only the programs are timed. Cilium's looks the route up and redirects to the way out, while the native ones leave that to
// the kernel. For a fair figure, build the objects as an agent does by default: with SKIP_DEBUG, and without
// CONNTRACK_ACCOUNTING.
//
// # Tests
//
// The tests use bpf/fixture.c, a small balancer of the project's own that is compiled in the form of each version.
//
// It is part of the testbed's machinery and is not a promised API.
package cilium
