package image

import (
	"archive/tar"
	"bytes"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func TestAnImageHasItsProgramsWithTheirLibraries(t *testing.T) {
	var archive bytes.Buffer
	if err := New(Root("/")).Take("sleep").Link("nap", "sleep").Write(&archive, Repository+"/test:1", "nap"); err != nil {
		t.Fatal(err)
	}
	read, err := tarball.Image(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }, nil)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	files := tar.NewReader(mutate.Extract(read))
	for header, err := files.Next(); err == nil; header, err = files.Next() {
		names = append(names, header.Name)
	}
	for _, want := range []string{"usr/bin/sleep", "usr/bin/nap", "/ld-", "/libc."} {
		if !slices.ContainsFunc(names, func(name string) bool { return strings.Contains(name, want) }) {
			t.Errorf("%v has no %s", names, want)
		}
	}
}

func TestAMissingLibraryIsNamed(t *testing.T) {
	program, err := os.ReadFile("/bin/sleep")
	if err != nil {
		t.Fatal(err)
	}
	if err := New(Root(t.TempDir())).Add("sleep", program).Write(io.Discard, Repository+"/test:1"); err == nil || !strings.Contains(err.Error(), "ld-") {
		t.Errorf("got %v", err)
	}
}

func TestAnAbsoluteLinkStaysInItsRoot(t *testing.T) {
	dir := t.TempDir()
	if err := os.Symlink("/etc", dir+"/link"); err != nil {
		t.Fatal(err)
	}
	if _, err := fs.ReadFile(Root(dir), "link/passwd"); err == nil {
		t.Error("the machine's own file was read")
	}
}
