// Package policy has the scenarios of network policy.
// It exports nothing: they are found through the catalog.
package policy
