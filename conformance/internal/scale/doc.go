// Package scale times proxies at many Services, for throughline measure and the benchmarks.
// Each proxy is a real process on a fresh node, reads the same embedded API, and is judged by traffic alone.
package scale
