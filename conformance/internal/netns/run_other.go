//go:build !linux

package netns

import (
	"context"
	"errors"
	"runtime"

	"github.com/throughline/throughline/conformance/runner"
)

var errNotLinux = errors.New("scenarios need Linux's network namespaces and BPF, and this is " + runtime.GOOS +
	": run them as root in a Linux virtual machine (Lima, Multipass or UTM) with the Linux archive, and read the report here")

// Run fails on this system.
func Run(context.Context, *runner.Job, runner.Observer) (runner.Files, error) {
	return nil, errNotLinux
}

// Examine fails on this system.
func Examine(context.Context, []Need) ([]Finding, error) { return nil, errNotLinux }

// Kernel names the system.
func Kernel() string { return runtime.GOOS }
