// Package image makes container images out of programs that are installed, with the libraries that they need.
//
// It is part of the testbed's machinery and is not a promised API.
package image

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Repository starts the name of every image that is made here. No registry serves it.
const Repository = "localhost/throughline"

// Bin is the folder of an image's programs, and its PATH.
const Bin = "/usr/bin"

// searchPath is where a root keeps programs.
var searchPath = []string{"usr/local/sbin", "usr/local/bin", "usr/sbin", "usr/bin", "sbin", "bin"}

// Image is the files of one image. Its methods note the first mistake, which Write returns.
type Image struct {
	root  fs.FS
	files map[string][]byte
	links map[string]string
	err   error
}

// New returns an empty image that takes libraries, and programs without a path, from a root file system.
func New(root fs.FS) *Image {
	return &Image{root: root, files: map[string][]byte{}, links: map[string]string{}}
}

// Add puts a program into Bin.
func (i *Image) Add(name string, program []byte) *Image {
	i.add(path.Join(Bin[1:], name), program)
	return i
}

// Link gives a program in Bin a further name.
func (i *Image) Link(name, program string) *Image {
	i.links[path.Join(Bin[1:], name)] = program
	return i
}

// Take adds the root's programs of these names.
func (i *Image) Take(names ...string) *Image {
	for _, name := range names {
		if _, program := i.find(name, searchPath); program != nil {
			i.Add(name, program)
		}
	}
	return i
}

// TakePlugins adds the root's files that match the pattern, each in its own place.
func (i *Image) TakePlugins(pattern string) *Image {
	files, err := fs.Glob(i.root, pattern)
	i.err = errors.Join(i.err, err)
	for _, file := range files {
		i.add(i.find(path.Base(file), []string{path.Dir(file)}))
	}
	return i
}

func (i *Image) find(name string, dirs []string) (string, []byte) {
	for _, dir := range dirs {
		if data, err := fs.ReadFile(i.root, path.Join(dir, name)); err == nil {
			return path.Join(dir, name), data
		}
	}
	if i.err == nil {
		i.err = fmt.Errorf("%s is in none of /%s", name, strings.Join(dirs, ", /"))
	}
	return "", nil
}

// add takes in a file, and what the dynamic loader will want for it.
func (i *Image) add(file string, data []byte) {
	if data == nil || i.files[file] != nil {
		return
	}
	i.files[file] = data
	program, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		return // a script
	}
	for _, segment := range program.Progs {
		if segment.Type == elf.PT_INTERP {
			text, _ := io.ReadAll(segment.Open()) // what is cut short is not found
			loader := strings.Trim(string(text), "/\x00")
			i.add(i.find(path.Base(loader), []string{path.Dir(loader)}))
		}
	}
	libraries, _ := program.ImportedLibraries()     // a static program has none
	dirs, _ := fs.Glob(i.root, "usr/lib/*-linux-*") // the pattern is valid
	for _, library := range libraries {
		i.add(i.find(library, append(dirs, "usr/lib64", "usr/lib")))
	}
}

func (i *Image) layer() ([]byte, error) {
	var layer bytes.Buffer
	w := tar.NewWriter(&layer)
	err := errors.Join(w.WriteHeader(&tar.Header{Name: "run/", Typeflag: tar.TypeDir, Mode: 0o755}),
		w.WriteHeader(&tar.Header{Name: "tmp/", Typeflag: tar.TypeDir, Mode: 0o1777}))
	for _, file := range slices.Sorted(maps.Keys(i.files)) {
		err = errors.Join(err, w.WriteHeader(&tar.Header{Name: file, Mode: 0o755, Size: int64(len(i.files[file]))}))
		_, writeErr := w.Write(i.files[file])
		err = errors.Join(err, writeErr)
	}
	for _, link := range slices.Sorted(maps.Keys(i.links)) {
		err = errors.Join(err, w.WriteHeader(&tar.Header{Name: link, Typeflag: tar.TypeSymlink, Linkname: i.links[link]}))
	}
	err = errors.Join(err, w.Close())
	return layer.Bytes(), err
}

// Write writes the image as an archive that engines and containerd load.
func (i *Image) Write(w io.Writer, reference string, entrypoint ...string) error {
	if i.err != nil {
		return fmt.Errorf("the image %s: %w", reference, i.err)
	}
	tag, err := name.NewTag(reference)
	if err != nil {
		return err
	}
	layer, err := i.layer()
	if err != nil {
		return err
	}
	blank, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Env: []string{"PATH=" + Bin}, Entrypoint: entrypoint},
	})
	if err != nil {
		return err
	}
	whole, err := mutate.AppendLayers(blank, static.NewLayer(layer, types.DockerUncompressedLayer))
	if err != nil {
		return err
	}
	return tarball.Write(tag, whole, w)
}
