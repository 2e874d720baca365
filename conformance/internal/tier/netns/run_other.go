//go:build !linux

package netns

import (
	"context"
	"errors"
	"runtime"

	"github.com/throughline/throughline/conformance/internal/runner"
)

var errNotLinux = errors.New("scenarios need Linux's network namespaces and BPF, and this is " + runtime.GOOS +
	": run them as root in a Linux virtual machine (Lima, Multipass or UTM) with the Linux archive, and read the report here")

// Worlds plays no job on this system.
type Worlds struct{}

// Close does nothing.
func (*Worlds) Close() error { return nil }

// Run fails on this system.
func (*Worlds) Run(context.Context, *runner.Job, runner.Observer) (runner.Files, error) {
	return nil, errNotLinux
}

// Examine fails on this system.
func Examine(context.Context, []Need) ([]Finding, error) { return nil, errNotLinux }

// TryRealAPI fails on this system.
func TryRealAPI(context.Context) error { return errNotLinux }

// Kernel names the system.
func Kernel() string { return runtime.GOOS }
