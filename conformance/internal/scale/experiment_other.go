//go:build !linux

package scale

import (
	"context"
	"errors"
)

// Run fails on this system.
func (Experiment) Run(context.Context) ([]Samples, error) {
	return nil, errors.New("measuring needs Linux")
}
