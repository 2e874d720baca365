// Package gateway has the scenarios of Gateway routes and ReferenceGrants.
// It exports nothing: they are found through the catalog.
package gateway
