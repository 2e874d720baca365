// Package packet has the scenarios about packets of unusual size or shape. It exports nothing: they
// are found through the catalog.
package packet
