// Package node has the scenarios about what happens to a real node. It exports nothing: they are found through the catalog.
package node
