package sandbox

import (
	"fmt"
	"os"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"
)

func niceOf(t *testing.T, thread int) int {
	t.Helper()
	attr, err := unix.SchedGetAttr(thread, 0)
	if err != nil {
		t.Fatal(err)
	}
	return int(attr.Nice)
}

func TestASandboxCompetesLikeItsCaller(t *testing.T) {
	b, own := newTestBox(t), niceOf(t, 0)
	if got, want := b.run("a", "nice"), strconv.Itoa(min(own+childNiceness, maxNice)); got != want {
		t.Errorf("a started process has the nice value %s, want %s", got, want)
	}
	pid := b.child.cmd.Process.Pid
	if got := niceOf(t, pid); got != own {
		t.Errorf("the sandbox has the nice value %d, and its caller %d", got, own)
	}
	threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range threads {
		if thread, _ := strconv.Atoi(entry.Name()); niceOf(t, thread) < own {
			t.Errorf("thread %d has a higher priority than the caller", thread)
		}
	}
	// The kernel makes a scheduler group for each session.
	theirs, err := unix.Getsid(pid)
	if ours, _ := unix.Getsid(0); err != nil || theirs != ours {
		t.Errorf("the sandbox is in session %d (%v), and its caller in %d", theirs, err, ours)
	}
	if group, err := unix.Getpgid(pid); err != nil || group == unix.Getpgrp() {
		t.Errorf("the sandbox is in its caller's process group (%v), where Ctrl-C reaches it", err)
	}
}
