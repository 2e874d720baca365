//go:build !linux

package hook

import (
	"errors"

	"github.com/cilium/ebpf"
)

var errNeedsLinux = errors.New("clsact filters need Linux")

func (folder) attachFilter(point, *ebpf.Program) error { return errNeedsLinux }

func (folder) detachFilter(point) error { return errNeedsLinux }

func (folder) claimForClsact() error { return errNeedsLinux }
