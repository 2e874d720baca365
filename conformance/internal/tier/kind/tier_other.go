//go:build !linux

package kind

import (
	"errors"
	"runtime"

	"github.com/throughline/throughline/conformance/internal/runner"
)

// Open fails on this system.
func Open(string) (runner.Tier, error) {
	return nil, errors.New("the tier kind opens sockets in the pods' network namespaces, which needs Linux, and this is " + runtime.GOOS)
}
