// Package upgrade has the scenarios that swap builds under traffic. Other groups add variants to it.
// It exports nothing: they are found through the catalog.
package upgrade
