//go:build !linux

package host

import (
	"context"
	"errors"
	"net/netip"

	"github.com/throughline/throughline/datapath/internal/kernel"
)

var errNeedsLinux = errors.New("the agent needs Linux")

// Prepare needs Linux.
func Prepare() error { return errNeedsLinux }

// Survey needs Linux.
func Survey([]string) (kernel.Node, error) { return kernel.Node{}, errNeedsLinux }

// Watch needs Linux.
func Watch(context.Context, func()) error { return errNeedsLinux }

// PodRoutes needs Linux.
func PodRoutes() (map[netip.Addr]int, error) { return nil, errNeedsLinux }

// WatchRoutes needs Linux.
func WatchRoutes(context.Context, func()) error { return errNeedsLinux }

// Devices needs Linux.
func Devices([]string) ([]kernel.Device, error) { return nil, errNeedsLinux }

// Memory is not known.
func Memory() uint64 { return 0 }
