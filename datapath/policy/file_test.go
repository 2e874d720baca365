package policy

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestReadersNeverSeeAPartialFile(t *testing.T) {
	disk := realDisk(filepath.Join(t.TempDir(), "policy"))
	f, err := openFolder(disk)
	if err != nil {
		t.Fatal(err)
	}
	version := func(i int) *file {
		return &file{Version: fileFormat.Version, Name: "np-1", Users: []string{strings.Repeat(fmt.Sprint(i%10), 1<<16)}}
	}
	written := make(chan error, 1)
	if err := f.put(version(0)); err != nil {
		t.Fatal(err)
	}
	go func() {
		var err error
		for i := 1; i <= 100 && err == nil; i++ {
			err = f.put(version(i))
		}
		written <- err
	}()
	for len(written) == 0 {
		var got file
		if err := fileFormat.Load(disk.path("np-1.netpol"), &got); err != nil || len(got.Users[0]) != 1<<16 {
			t.Fatalf("a reader got %v", err)
		}
	}
	if err := <-written; err != nil {
		t.Fatal(err)
	}

	before, err1 := os.Stat(disk.path("np-1.netpol"))
	f, err2 := openFolder(disk)
	if err1 != nil || err2 != nil || before.Mode() != 0o644 || f.put(version(100)) != nil {
		t.Fatalf("got %v, %v and %v", before, err1, err2)
	}
	if after, err := os.Stat(disk.path("np-1.netpol")); err != nil || !os.SameFile(before, after) {
		t.Errorf("the next agent replaced a file that had not changed: %v", err)
	}
}
