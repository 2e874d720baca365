// Package scale has the benchmarks that set the native agent beside kube-proxy at many Services.
// Each proxy is a real process on a fresh node, reads the same embedded API, and is judged by traffic alone.
package scale
