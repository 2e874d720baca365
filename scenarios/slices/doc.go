// Package slices has the scenarios for each change in the life of an EndpointSlice. It exports
// nothing: they are found through the catalog.
package slices
