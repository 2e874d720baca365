package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/topology/sandbox"
)

// newCgroup makes one of version 2, below the test's own.
func (u user) newCgroup() *os.File {
	u.Helper()
	mount := "/sys/fs/cgroup/unified"
	if _, err := os.Stat(mount); err != nil {
		mount = "/sys/fs/cgroup"
	}
	text, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		u.Fatal(err)
	}
	_, own, _ := strings.Cut("\n"+string(text), "\n0::")
	subtree, err := sandbox.NewSubtree(filepath.Join(mount, strings.TrimSpace(own)))
	if err != nil {
		u.Fatal(err)
	}
	// A run locks the cgroup that it starts in, and the subtree's own is locked already.
	inner := filepath.Join(subtree.Dir, "run")
	if err := os.Mkdir(inner, 0o755); err != nil {
		u.Fatal(err)
	}
	dir, err := os.Open(inner)
	u.Cleanup(func() { _, _ = dir.Close(), subtree.Remove() })
	if err != nil {
		u.Fatal(err)
	}
	return dir
}

func TestNoDeadlineRunsWhileARunIsFrozen(t *testing.T) {
	const deadline = 5 * time.Second
	u := newUser(t)
	u.target(`touch started; for i in $(seq 3000); do [ -e thawed ] && exec "$SELF" agent; sleep 0.1; done`, "deadline: "+deadline.String())
	cgroup := u.newCgroup()
	freeze := func(value string) {
		if err := os.WriteFile(filepath.Join(cgroup.Name(), "cgroup.freeze"), []byte(value), 0); err != nil {
			t.Fatal(err)
		}
	}
	var output strings.Builder
	command := u.command("run", "--target", "target.yaml", "--focus", "^service/cluster-ip$")
	command.Stdout, command.Stderr = &output, &output
	command.SysProcAttr = &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: int(cgroup.Fd())}
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	u.eventually("the target has started", func() bool {
		_, err := os.Stat(filepath.Join(u.dir, "started"))
		return err == nil
	})
	time.Sleep(deadline / 10) // for the runner to begin its wait
	freeze("1")
	time.Sleep(deadline + time.Second)
	u.write("thawed", "")
	freeze("0")
	if err := command.Wait(); err != nil {
		t.Fatalf("the run ended with %v:\n%s", err, &output)
	}
	h, err := history.Load(filepath.Join(u.dir, "out", u.report("out").Results[0].Files.History))
	if err != nil {
		t.Fatal(err)
	}
	if len(h.Pauses) == 0 {
		t.Error("the history has no pause")
	}
}

func TestAHookThatCannotDoItsWorkIsAnError(t *testing.T) {
	for name, c := range map[string]struct{ more, says string }{
		"podAttached, at the start":    {"hooks: {podAttached: ['false']}", "the hook to attach pod"},
		"podAttached, once ready":      {"ready: {command: ['true']}\nhooks: {podAttached: ['false']}", "the hook to attach pod"},
		"ready, which cannot be found": {"ready: {command: ['$(STATE_DIR)/absent']}", "absent"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.target("exec sleep 600", "deadline: 1s\n"+c.more)
			u.run(2, "run", "--target", "target.yaml", "--focus", "^service/cluster-ip$")
			if result := u.report("out").Results[0]; result.Verdict != reports.Error || !strings.Contains(result.Reason, c.says) {
				t.Errorf("the verdict is %s: %s", result.Verdict, result.Reason)
			}
		})
	}
}
