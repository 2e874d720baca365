// Package connection has the scenarios about the whole life of a connection: its silences, its bulk and its end.
// It exports nothing: they are found through the catalog.
package connection
