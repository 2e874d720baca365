// Package members has the scenarios of NetworkServices, whose members become sharded slices.
// It exports nothing: they are found through the catalog.
package members
