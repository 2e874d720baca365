package kernel

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/internal/awake"
)

const lockPatience = 500 * time.Millisecond

// lock creates the folder and takes it for this process, until the file is closed.
func (p pins) lock() (*os.File, error) {
	var stat unix.Statfs_t
	bpffs := filepath.Dir(string(p))
	if err := unix.Statfs(bpffs, &stat); err != nil {
		return nil, fmt.Errorf("find the BPF file system at %s: %w", bpffs, err)
	}
	if uint32(stat.Type) != unix.BPF_FS_MAGIC {
		return nil, fmt.Errorf("%s is not on a BPF file system; `mount -t bpf bpf %[1]s` puts one there", bpffs)
	}
	if err := os.Mkdir(string(p), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	folder, err := os.Open(string(p))
	if err != nil {
		return nil, err
	}
	// The network plugin holds the lock for a few milliseconds while no agent runs.
	if !awake.Poll(context.Background(), 5*time.Millisecond, lockPatience, func() bool {
		err = unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		return !errors.Is(err, unix.EWOULDBLOCK)
	}) {
		err = fmt.Errorf("%w on the state in %s", ErrAgentRuns, p)
	}
	if err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	return folder, nil
}

// monotonicNow reads the clock that the programs read.
func monotonicNow() (time.Duration, error) {
	var now unix.Timespec
	err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	return time.Duration(now.Nano()), os.NewSyscallError("clock_gettime", err)
}
