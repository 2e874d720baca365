package sandbox

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// Subtree is a cgroup of the caller's own, in a hierarchy of either version.
type Subtree struct {
	Dir  string
	lock *os.File
}

// NewSubtree makes a cgroup below parent. It first removes the empty ones that killed processes left there.
func NewSubtree(parent string) (*Subtree, error) {
	guard, err := lockDir(parent, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = guard.Close() }()
	others, _ := filepath.Glob(filepath.Join(parent, cgroupPrefix+"*")) // the pattern is valid
	for _, other := range others {
		if lock, err := lockDir(other, unix.LOCK_NB); err == nil {
			_, _ = removeTree(other), lock.Close() // one that is not yet empty waits for the next run
		}
	}
	s := &Subtree{Dir: filepath.Join(parent, cgroupPrefix+strings.ToLower(rand.Text()[:12]))}
	if err := os.Mkdir(s.Dir, 0o755); err != nil {
		return nil, err
	}
	s.lock, err = lockDir(s.Dir, 0)
	return s, err
}

// Remove kills what is left in the subtree, where the hierarchy can, and removes it.
func (s *Subtree) Remove() error { return errors.Join(destroy(s.Dir), s.lock.Close()) }
