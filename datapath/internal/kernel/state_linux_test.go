package kernel

import (
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestStateOfAnotherFormatIsRefusedUntilCleanup(t *testing.T) {
	config := testConfig()
	config.BPFFS = t.TempDir()
	// The thread, with its private mounts, ends with the test.
	runtime.LockOSThread()
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		t.Fatalf("this test needs root: %v", err)
	}
	r := &rig{t: t}
	r.check(unix.Mount("none", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	r.check(unix.Mount("bpf", config.BPFFS, "bpf", 0, ""))
	defer func() { r.check(unix.Unmount(config.BPFFS, 0)) }()
	r.check(unix.Mkdir(string(pinsIn(config.BPFFS)), 0o700))
	r.check(pinsIn(config.BPFFS).pinFormat(format + 1))
	if _, err := Open(config, nil); err == nil || !strings.Contains(err.Error(), "has format 2") {
		t.Fatalf("got %v", err)
	}
	r.check(Cleanup(config.BPFFS))
	d, err := Open(config, nil)
	r.check(err)
	r.check(d.Close())
}
