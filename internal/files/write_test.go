package files_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/throughline/throughline/internal/files"
)

func wantOnly(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	var got []string
	for _, e := range entries {
		got = append(got, e.Name())
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("%s holds %q (%v), want %q", dir, got, err, want)
	}
}

func TestParallelWritersNeverShowAPartialFile(t *testing.T) {
	const size = 1 << 16
	path := filepath.Join(t.TempDir(), "a", "b", "file")
	var writers errgroup.Group
	for letter := range byte(8) {
		writers.Go(func() error {
			for range 20 {
				if err := files.Write(path, bytes.Repeat([]byte{'a' + letter}, size)); err != nil {
					return err
				}
				if got, err := os.ReadFile(path); err != nil || len(got) != size || bytes.Count(got, got[:1]) != size {
					return errors.Join(err, errors.New("the file is not the whole of one write"))
				}
			}
			return nil
		})
	}
	if err := writers.Wait(); err != nil {
		t.Fatal(err)
	}
	wantOnly(t, filepath.Dir(path), "file")
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o644 {
		t.Errorf("got %v and %v, want a file that everyone can read", info, err)
	}
}

func TestAFailedWriteLosesAndLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	kept := filepath.Join(dir, "folder", "kept.json")
	if err := files.Write(kept, []byte("old")); err != nil {
		t.Fatal(err)
	}
	wantError(t, files.Write(filepath.Dir(kept), nil), filepath.Dir(kept))
	wantError(t, files.Write(filepath.Join(kept, "below"), nil), kept)
	wantError(t, files.WriteJSON(kept, func() {}), "unsupported type")
	wantError(t, files.WriteJSON(kept+".gz", func() {}), "unsupported type")
	wantOnly(t, dir, "folder")
	wantOnly(t, filepath.Dir(kept), "kept.json")
	if got, err := os.ReadFile(kept); err != nil || string(got) != "old" {
		t.Errorf("got %q and %v, want the old text", got, err)
	}
}

func TestWriteJSON(t *testing.T) {
	for name, want := range map[string]string{"a.json": "{\n  \"to\": \"b\"\n}\n", "a.json.gz": "{\"to\":\"b\"}\n"} {
		path := filepath.Join(t.TempDir(), name)
		writeErr := files.WriteJSON(path, map[string]string{"to": "b"})
		raw, rawErr := os.ReadFile(path)
		got, err := files.Read(path)
		if err := errors.Join(writeErr, rawErr, err); err != nil || string(got) != want {
			t.Errorf("%s: got %q and %v, want %q", name, got, err, want)
		}
		if compressed := !bytes.Equal(raw, got); compressed != (filepath.Ext(name) == ".gz") {
			t.Errorf("%s: compressed is %t", name, compressed)
		}
	}
}

// Root gives what it makes to the caller of sudo. Anyone else keeps it.
func TestOwnershipUnderSudo(t *testing.T) {
	t.Setenv("SUDO_UID", "4242")
	t.Setenv("SUDO_GID", "4343")
	dir := t.TempDir()
	if err := files.Write(filepath.Join(dir, "out", "file"), nil); err != nil {
		t.Fatal(err)
	}
	self := os.Geteuid()
	caller := self
	if self == 0 {
		caller = 4242
	}
	for name, want := range map[string]int{".": self, "out": caller, "out/file": caller} {
		info, err := os.Stat(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		if got := info.Sys().(*syscall.Stat_t); int(got.Uid) != want || want != self && got.Gid != 4343 {
			t.Errorf("%s belongs to %d:%d, want the user %d", name, got.Uid, got.Gid, want)
		}
	}
}
