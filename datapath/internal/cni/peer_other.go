//go:build !linux

package cni

import (
	"errors"
	"net"
)

func peerUser(net.Conn) (int, error) { return 0, errors.ErrUnsupported }
