// Package live is what the tiers with real sockets share: a cloud's balancers on the network, faults of the API, and evidence.
package live
