// Package realapi puts etcd and kube-apiserver in the place of the embedded API. A [Server] runs
// them in a sandbox, and is reset between scenarios because it takes seconds to start. A [Client]
// is one scenario's use of it, from another sandbox.
//
// The programs keep their data in memory. A server takes about 300 MB, and serves up to 200 scenarios, one at a time. In
// between, every object and kind is put back as it was. Single-stack and dual-stack scenarios use different servers. Every
// change is read from etcd, in order, and is in the history before any target can learn of it.
//
// It is part of the testbed's machinery and is not a promised API.
package realapi
