// Package restart has the scenarios in which the target stops and starts again. It exports nothing:
// they are found through the catalog.
package restart
