//go:build !linux

package cilium

import "errors"

func visitSockets(string, func(socket) bool) error { return errors.New("the driver needs Linux") }
