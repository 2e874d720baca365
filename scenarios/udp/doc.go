// Package udp has the scenarios in which a UDP flow must leave its backend, or must not. It exports
// nothing: they are found through the catalog.
package udp
