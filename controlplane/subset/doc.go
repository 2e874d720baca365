// Package subset chooses the nodes that stand behind a Service's layer-4 load
// balancer, when there are more candidates than the balancer may have members.
//
// [GKE] reproduces the selection of kubernetes/ingress-gce, and [Steady] evicts
// fewer healthy members. Any other algorithm can implement [Strategy].
//
// # Properties
//
// Each has a test of that name, here or in the package neg. S1 to S8 hold for both strategies, and T1 to T5 for [Steady].
//
//   - S1: There are as many members as the limit or the candidates allow, and all are candidates.
//   - S2: No zone has two members more than a zone with candidates left.
//   - S3: The order of the input does not matter, and feeding the output back changes nothing.
//   - S4: A member that is still a candidate leaves only if its zone is over its share.
//   - S5: While the shares stay, a lost member causes one replacement, and a join none.
//   - S6: NotReady changes nothing. The drain label evicts.
//   - S7: No batch is over 500, and no endpoint has two operations pending, unless --cancel-detach is set.
//   - S8: Restarting a converged controller starts no operation.
//   - T1: Of all selections that meet S1 and S2, it takes one that evicts the fewest members.
//   - T2: A lost node evicts nobody. A join evicts one member at most, and only to take the newcomer in.
//   - T3: Trimming favours no name.
//   - T4: A round of rebalancing keeps to its budget, every move narrows a gap in load, selection undoes none, and the rounds
//     come to rest.
//   - T5: The members never exceed the limit, and a working one is detached early only to make room.
package subset
