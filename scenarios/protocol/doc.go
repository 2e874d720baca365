// Package protocol has the scenarios that keep TCP, UDP and SCTP apart. It exports nothing: they are
// found through the catalog.
package protocol
