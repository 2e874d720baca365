//go:build vm

package vm

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/throughline/throughline/topology/sandbox"
)

func TestMain(m *testing.M) {
	ServeGuest()
	os.Exit(m.Run())
}

func shell(script string, output io.Writer, writable ...string) Options {
	return Options{
		Image: os.Getenv("THROUGHLINE_KERNEL"), Accelerator: Emulation, CPUs: 1, MemoryMiB: 512, Writable: writable,
		Command: []string{"sh", "-c", script}, Output: output, Console: io.Discard, Notes: io.Discard,
	}
}

// interrupter ends a context when the guest says a word.
type interrupter struct {
	sandbox.Log
	interrupt func()
}

func (i *interrupter) Write(p []byte) (int, error) {
	n, err := i.Log.Write(p)
	if strings.Contains(i.String(), "waiting") {
		i.interrupt()
	}
	return n, err
}

func TestAGuestKeepsToItsFolderAndCanBeInterrupted(t *testing.T) {
	kept, other := t.TempDir(), t.TempDir()
	t.Setenv("KEPT", kept)
	t.Setenv("OTHER", other)
	ctx, cancel := context.WithCancel(t.Context())
	output := &interrupter{interrupt: cancel}
	status, err := Run(ctx, shell(`set -e; uname -r; ls /sys/class/net; echo >$OTHER/file
		trap 'echo >$KEPT/file; exit 7' INT; echo waiting; for i in $(seq 600); do sleep 1 || true; done`, output, kept))
	if err != nil || status != 7 {
		t.Fatalf("got %d, %v: %s", status, err, output)
	}
	if _, version, _ := strings.Cut(os.Getenv("THROUGHLINE_KERNEL"), "vmlinuz-"); !strings.HasPrefix(output.String(), version+"\nlo\nwaiting\n") {
		t.Errorf("the guest said %q", output)
	}
	for folder, want := range map[string]bool{kept: true, other: false} {
		if _, err := os.Stat(filepath.Join(folder, "file")); (err == nil) != want {
			t.Errorf("the file in %s: %v", folder, err)
		}
	}
}

func TestAKernelThatPanicsGivesNoStatus(t *testing.T) {
	_, err := Run(t.Context(), shell(`grep -q oops=panic /proc/cmdline && echo c >/proc/sysrq-trigger`, io.Discard))
	if err == nil || !strings.Contains(err.Error(), "stopped before the command ended") {
		t.Errorf("got %v", err)
	}
}
