//go:build !linux

package kernel

import (
	"errors"
	"os"
	"time"
)

var errNeedsLinux = errors.New("the datapath needs Linux")

func (pins) lock() (*os.File, error) { return nil, errNeedsLinux }

func monotonicNow() (time.Duration, error) { return 0, errNeedsLinux }
