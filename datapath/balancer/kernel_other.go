//go:build !linux

package balancer

import (
	"errors"
	"io"

	"github.com/cilium/ebpf"
)

// Load fails on these systems, so nothing calls these.

func attachXDP(*ebpf.Program, int) (io.Closer, error) { return nil, errors.ErrUnsupported }

func kernelNow() uint64 { return 0 }
