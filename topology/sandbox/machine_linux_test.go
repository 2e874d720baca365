package sandbox

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWhateverAProcessMountsItReachesOnlyItsMachinesCgroup(t *testing.T) {
	b := newTestBox(t)
	// A cgroup's inode number is its ID.
	const ids = `mkdir -p /run/mine; mount -t cgroup2 none /run/mine
		{ echo "$CGROUP_ROOT"; awk '$3 == "cgroup2" { print $2 }' /proc/self/mounts; } | xargs stat -c %i 2>/dev/null | sort -u; umount /run/mine`
	a, other := b.run("a", ids), b.run("b", ids)
	if len(strings.Fields(a)) != 1 || a == other {
		t.Errorf("one machine reaches the cgroups %q, and another %q", a, other)
	}
	// Through PID 1 it gets the sandbox's own, and still not the caller's.
	if got := b.run("a", `nsenter --cgroup=/proc/1/ns/cgroup mount -t cgroup2 none /run/mine; cd /run/mine; echo machine-*`); got != "machine-a machine-b" {
		t.Errorf("the cgroup of PID 1 has %q", got)
	}
}

func TestEachMachineHasItsOwnSharedFolders(t *testing.T) {
	for _, folder := range sharedFolders {
		theirs, err := os.MkdirTemp(folder, "throughline test,")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = os.RemoveAll(theirs) })
		pid, link := filepath.Join(theirs, "pid"), filepath.Join(t.TempDir(), "link")
		if err := os.WriteFile(pid, []byte("real"), 0o644); err != nil {
			t.Fatal(err)
		}
		if err := os.Symlink(pid, link); err != nil {
			t.Fatal(err)
		}
		b, unnamed := newTestBox(t), "cd "+folder+"/; cd '"+filepath.Base(theirs)+"'; "
		if got := b.run("named", "cat "+link+"; echo changed >"+link); got != "real" {
			t.Errorf("in %s, a named file has %q", folder, got)
		}
		if got := b.run("a", unnamed+"ls; echo a >pid; echo a >../fresh-file"); got != "" {
			t.Errorf("in %s, a machine finds %q, which nobody named", folder, got)
		}
		for machine, want := range map[string]string{"named": "changed", "a": "a\na", "b": ""} {
			if got := b.run(machine, unnamed+"cat pid ../fresh-file 2>/dev/null || true"); got != want {
				t.Errorf("in %s, the next process of the machine %s reads %q, want %q", folder, machine, got, want)
			}
		}
		if text, _ := os.ReadFile(pid); string(text) != "real" {
			t.Errorf("the real %s now has %q", pid, text)
		}
		if err := os.Remove(filepath.Join(folder, "fresh-file")); err == nil {
			t.Errorf("a machine wrote into the real %s", folder)
		}
	}
}

func TestAProcessTreeEndsWithItsFirstProcess(t *testing.T) {
	b := newTestBox(t)
	pid := b.run("a", "setsid sleep 600 & echo $!")
	if got := b.run("a", "for i in $(seq 100); do [ -e /proc/"+pid+" ] || exit 0; sleep 0.05; done; echo alive"); got != "" {
		t.Error("a child has outlived its parent")
	}
}
