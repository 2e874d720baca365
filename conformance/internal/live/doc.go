// Package live is what the tiers with real sockets share: their clock, their hosts, a cloud's balancers, and packet captures.
package live
