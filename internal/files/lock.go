package files

import (
	"errors"
	"os"
	"syscall"
)

// LockMode says whether others may hold a lock too.
type LockMode int

// The modes.
const (
	Shared    LockMode = syscall.LOCK_SH
	Exclusive LockMode = syscall.LOCK_EX
)

// OpenLock opens a file to lock, which it makes as [Write] does.
func OpenLock(path string) (*os.File, error) { return open(path, os.O_RDWR) }

// Lock holds until the file is closed, or its process ends in any way.
func Lock(f *os.File, mode LockMode, wait bool) error {
	if !wait {
		mode |= syscall.LOCK_NB
	}
	for {
		if err := syscall.Flock(int(f.Fd()), int(mode)); !errors.Is(err, syscall.EINTR) {
			return os.NewSyscallError("flock", err)
		}
	}
}
