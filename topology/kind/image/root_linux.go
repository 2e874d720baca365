package image

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// Root is a folder that is read as a root file system: an absolute link in it stays in it.
type Root string

// Open implements fs.FS.
func (r Root) Open(name string) (fs.File, error) {
	dir, err := os.Open(string(r))
	if err != nil {
		return nil, err
	}
	defer func() { _ = dir.Close() }()
	fd, err := unix.Openat2(int(dir.Fd()), name, &unix.OpenHow{Flags: unix.O_RDONLY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT})
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return os.NewFile(uintptr(fd), name), nil
}
