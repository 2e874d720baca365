// Package datapath is Throughline's own service proxy: BPF programs on a node's
// devices, and the agent that keeps them in step with the Kubernetes API.
//
// # The path of a packet
//
// A packet that the node forwards is translated in two stages, so that the kernel's conntrack, and with it any firewall, sees
// both directions of a flow under one tuple: from the client to the backend. Ingress gives a request its backend, and egress
// its source NAT. An answer takes the same steps backwards. A packet that the node itself sends is translated on egress, and
// goes straight to the device that leads to its backend. If it is for the node, or does not fit, it re-enters through the
// loopback device.
//
// Each packet meets the programs once on its way in and once on its way out. So they are on a bridge's ports, on a bond and not
// its members, and on tunnels without Ethernet headers, which count as uplinks. On ingress, whole TCP and UDP packets without
// IP options are read in place, and IPv4 ones are rewritten in place. Packets read the kernel's coarse clock, so a timeout can
// be off by one tick.
//
// # State
//
//   - Flows hold addresses, not IDs, and each has one entry for each direction. Traffic that uses no Service is tracked too, so
//     that no translated flow takes its tuple. The agent runs a sweep program every few seconds, and a packet that finds the table
//     full makes room itself.
//   - Backend sets never change, and are named by a digest of their content. A frontend moves to a new set in one map update,
//     and a program that misses in a set reads the frontend again.
//   - UDP flows check themselves. Each series of writes advances an epoch, and a flow from an older one looks its backend up in
//     the current set. So no scan of the flow table can miss a flow or take the wrong one.
//   - The programs are deterministic. The clock can be set, the hashes are seeded, and with a set clock no helper reads routes.
//
// # The agent
//
// A change costs the same in any table, because the agent reads each object once, into a compact form, and plans only the
// addresses that it touches. It asks the API for protobuf, and gives memory back after a large list. It applies a Service's
// first event at once, and coalesces those of the next 50 ms.
//
// A restart reuses the pinned programs if they are of its build, and so verifies nothing. Much of a first start goes into the
// hash maps' buckets, which take 19 MB at the default limits, so lower limits make it quicker.
//
// An agent of another generation waits for a full list of every resource, writes its own form of each entry, updates the links,
// and only then deletes the other form. So the running program always finds its entry.
//
// The packages in internal divide the work:
//
//	intent       turns Kubernetes objects into compact forms, and those into claims. It is pure.
//	plan         turns claims and the actual table into ordered writes, for any Writer. It is pure.
//	kernel       has the programs, their pins and links, and the Writer for their maps.
//	hook         attaches programs to devices in a fixed order, with tcx or clsact.
//	watch, host  read the API's objects, and the node's devices and addresses.
//	cni          is the network plugin, with its exchange with the agent and its installation.
//	agent        has the loop, and with metrics the HTTP endpoints.
//
// The compiled programs are committed. After a change in a folder bpf, run make generate, and then make test-vm, because the
// verifier of Linux 6.1 refuses much that later ones accept.
package datapath
