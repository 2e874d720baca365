// Package subprocess lets any program that imports it, a test binary too, be each of the testbed's other processes.
// The testbed starts its own executable again with a role as argv[0], and this package takes over before main runs.
package subprocess
