package kernel

import (
	"log/slog"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// pinning returns a configuration with a BPF file system, which only this goroutine sees.
func pinning(t *testing.T) (Config, *rig) {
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
	t.Cleanup(func() { r.check(unix.Unmount(config.BPFFS, 0)) })
	return config, r
}

func TestAPinnedFlowTableStaysAsItWasMade(t *testing.T) {
	config, r := pinning(t)
	for _, made := range []bool{false, true} {
		// The second generation has to load its programs over the first one's maps.
		for i, generation := range []Generation{V2, V3} {
			var warnings strings.Builder
			config.Generation, config.PreallocateFlows = generation, made == (i == 0)
			d, err := Open(config, slog.New(slog.NewTextHandler(&warnings, nil)))
			r.check(err)
			if got := d.maps.Flows.Flags()&unix.BPF_F_NO_PREALLOC == 0; got != made || (warnings.Len() > 0) != (i == 1) {
				t.Errorf("made as %t, %s found it %t, and said %q", made, generation, got, &warnings)
			}
			r.check(d.Close())
		}
		r.check(Cleanup(config.BPFFS))
	}
}

func TestStateOfAnotherFormatIsRefusedUntilCleanup(t *testing.T) {
	config, r := pinning(t)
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
