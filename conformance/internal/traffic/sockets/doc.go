// Package sockets carries probes through real sockets. One thread serves all clients and backends, so that a stalled
// machine delays a probe and its timeout alike.
package sockets
