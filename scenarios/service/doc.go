// Package service has the scenarios for what a Service offers, and for each change in its life. It
// exports nothing: they are found through the catalog.
package service
