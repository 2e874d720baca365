// Package members is the controller that keeps the members of each NetworkService in EndpointSlices of 100.
//
// Every shard but the last is full. A gap is filled from the last, which is written afterwards, so one member's change rewrites
// at most two shards and loses nobody. Shard zero exists even when it is empty. The shards belong to the NetworkService and not
// to a route, so a route can move to it or away without a gap.
//
// When the address family changes, the members wait in spare shards while the others are recreated.
//
// It is not a promised API.
package members
