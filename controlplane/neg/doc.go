// Package neg keeps a cloud's network endpoint groups in step with a cluster:
// for each LoadBalancer Service, a subset of the nodes.
//
// A [Syncer] has no goroutine and no clock. A [Worker] queues its work for a
// reconcile.Loop, so the same code runs live and in simulation.
//
//   - Selection sees operations in flight as if they had finished, also those of an earlier controller.
//   - A pass starts at most one attach and one detach for each group, of up to 500 nodes.
//   - A failed pass is tried again 15 times, after 5 s growing to 600 s with jitter, and then at the next event or resync.
//   - Nothing is written before the whole cluster has been read. A Service with no EndpointSlice is left as it is.
//
// Its Go API is not promised.
package neg
