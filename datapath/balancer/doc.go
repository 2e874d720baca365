// Package balancer is a passthrough layer-4 load balancer in XDP, with Maglev
// hashing, connection tracking, health checks and connection draining.
//
// It shares a link with the nodes and forwards by Ethernet address. Instances
// with the same seed and the same healthy members choose alike.
//
//   - A Maglev table places a new flow among the healthy members, or among all if none is healthy. TCP and UDP are kept apart,
//     in both families.
//   - A known flow stays on its node. An idle one is forgotten after 10 minutes for TCP, and after 1 minute for UDP and closed
//     TCP.
//   - A detached member gets no new flows, and keeps its own for the drain time, which by default is 30 s for TCP and none for
//     UDP.
//   - An unhealthy member keeps its TCP flows, and gives up its UDP flows.
//   - A flow from before a change of members survives a move to another instance only if its slot did not change.
//   - A full flow table evicts nothing. Further flows go by their hash alone, and are counted.
//   - ICMP errors and fragments follow their flow. A fragment that overtakes the first of its datagram is not forwarded.
//
// Its Go API is not promised.
package balancer
