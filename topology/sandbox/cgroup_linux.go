package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/internal/awake"
)

const (
	cgroupMount  = root + "/cgroup"
	cgroupPrefix = "throughline-"
)

// cgroups is the sandbox's subtree, below the caller's own cgroup:
//
//	throughline-ID/self                         the sandbox's process
//	throughline-ID/self/machine-NAME            a machine, with the thread that opens its probes' sockets
//	throughline-ID/self/machine-NAME/process-N  one process tree that the machine has started
//
// A cgroup that holds only some threads of a process must be threaded, and so must all below it.
type cgroups struct {
	dir string
	// lock is held for as long as the sandbox lives, which tells it from a leftover.
	lock *os.File

	mu   sync.Mutex
	made int
	left bool
}

func enterCgroup() (*cgroups, error) {
	if err := mountNew("cgroup2", cgroupMount); err != nil {
		return nil, fmt.Errorf("%w; the kernel needs cgroup v2 (CONFIG_CGROUPS)", err)
	}
	c := &cgroups{dir: filepath.Join(cgroupMount, cgroupPrefix+strings.ToLower(rand.Text()[:12]))}
	if err := c.claim(); err != nil {
		return nil, fmt.Errorf("cannot make a cgroup: %w", err)
	}
	self := filepath.Join(c.dir, "self")
	err := os.Mkdir(self, 0o755)
	if err == nil {
		err = control(self, "cgroup.procs", "0")
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot enter a cgroup: %w", err), removeTree(c.dir))
	}
	return c, nil
}

// claim removes what killed sandboxes left, then makes and locks c.dir. The
// parent's lock keeps others from taking it for a leftover in between.
func (c *cgroups) claim() error {
	parent, err := lockDir(cgroupMount, 0)
	if err != nil {
		return err
	}
	defer func() { _ = parent.Close() }()
	others, _ := filepath.Glob(filepath.Join(cgroupMount, cgroupPrefix+"*")) // the pattern is valid
	for _, other := range others {
		if lock, err := lockDir(other, unix.LOCK_NB); err == nil {
			_, _ = removeTree(other), lock.Close() // one that is not yet empty waits for the next run
		}
	}
	if err := os.Mkdir(c.dir, 0o755); err != nil {
		return err
	}
	c.lock, err = lockDir(c.dir, 0)
	return err
}

func lockDir(dir string, flags int) (*os.File, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(f.Fd()), unix.LOCK_EX|flags); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// add makes a threaded cgroup below the sandbox's, unless the sandbox is ending.
func (c *cgroups) add(name func(n int) string) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.left {
		return "", errors.New("the sandbox is ending")
	}
	c.made++
	dir := filepath.Join(c.dir, name(c.made))
	if err := os.Mkdir(dir, 0o755); err != nil {
		return "", err
	}
	return dir, control(dir, "cgroup.type", "threaded")
}

// leave moves the sandbox's process out, kills all others and removes the subtree.
func (c *cgroups) leave() error {
	c.mu.Lock()
	c.left = true
	c.mu.Unlock()
	if err := control(cgroupMount, "cgroup.procs", "0"); err != nil {
		return err
	}
	return destroy(c.dir)
}

// destroy kills every process in the cgroup and below it, and removes them all.
func destroy(dir string) (err error) {
	removed := awake.Poll(context.Background(), time.Millisecond, 10*time.Second, func() bool {
		err = removeTree(dir)
		if err != nil {
			kill(dir)
		}
		return err == nil
	})
	if !removed {
		return fmt.Errorf("processes outlast SIGKILL: %w", err)
	}
	return nil
}

// kill kills what runs in a cgroup of either version, as far as that can be done at once. A threaded one has no cgroup.kill.
func kill(dir string) {
	if control(dir, "cgroup.kill", "1") == nil {
		return
	}
	threads, _ := os.ReadFile(filepath.Join(dir, "cgroup.threads")) // it is gone if its processes have ended
	for _, text := range strings.Fields(string(threads)) {
		if thread, _ := strconv.Atoi(text); thread > 1 {
			_ = unix.Kill(thread, unix.SIGKILL) // it may have ended
		}
	}
}

func removeTree(dir string) error {
	entries, _ := os.ReadDir(dir) // if this fails, so does what follows
	for _, entry := range entries {
		if entry.IsDir() {
			if err := removeTree(filepath.Join(dir, entry.Name())); err != nil {
				return err
			}
		}
	}
	if err := unix.Rmdir(dir); err != nil && !errors.Is(err, unix.ENOENT) {
		return fmt.Errorf("remove cgroup %s: %w", filepath.Base(dir), err)
	}
	return nil
}

func control(dir, file, value string) error {
	f, err := os.OpenFile(filepath.Join(dir, file), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(value)
	return errors.Join(err, f.Close())
}
