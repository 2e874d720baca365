//go:build !linux

package vm

import (
	"context"
	"errors"
)

// Run needs Linux, whose programs the guest borrows.
func Run(context.Context, Options) (int, error) {
	return 0, errors.New("a guest runs this machine's own programs, so this machine must run Linux")
}

// ServeGuest returns at once.
func ServeGuest() {}
