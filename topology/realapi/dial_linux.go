package realapi

import (
	"context"
	"errors"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/topology/sandbox"
)

// DialInto takes over the open network namespace of a server's sandbox.
func DialInto(namespace *os.File) (Dial, error) {
	thread, err := sandbox.NewThread(func() error {
		return errors.Join(os.NewSyscallError("setns", unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET)), namespace.Close())
	})
	return func(ctx context.Context, network, address string) (conn net.Conn, err error) {
		err = thread.Do(func() (err error) {
			conn, err = new(net.Dialer).DialContext(ctx, network, address)
			return err
		})
		return conn, err
	}, err
}
