// Package rootfs finds the files of a program that a user names: on this machine, or in a container image, which it unpacks into a cache.
//
// It is part of the testbed's machinery and is not a promised API.
package rootfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Source is where a target's programs and files are.
type Source struct {
	// Dir is a folder that is laid out as an image is, or that of an unpacked image.
	Dir string
	// Program is set if the user named one.
	Program string
	// Digest identifies an image, and is empty for anything else. Env is the image's own.
	Digest string
	Env    []string
	// Note says what the user should know of how the image was found.
	Note string
}

// IsImage reports whether programs are to run with Dir as their root.
func (s *Source) IsImage() bool { return s.Digest != "" }

// Open takes a program, a folder, an image archive or layout, or an image reference. A pull shows its progress on the writer.
func Open(ctx context.Context, name string, progress io.Writer) (*Source, error) {
	info, err := os.Stat(name)
	if errors.Is(err, fs.ErrNotExist) && isReference(name) {
		return pull(ctx, name, progress)
	}
	if err != nil {
		return nil, err
	}
	if name, err = filepath.Abs(name); err != nil {
		return nil, err
	}
	_, notLayout := os.Stat(filepath.Join(name, "oci-layout"))
	switch {
	case info.IsDir() && notLayout == nil:
		return openLayout(name)
	case info.IsDir():
		return &Source{Dir: name}, nil
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is no program, folder or image archive", name)
	case info.Mode()&0o111 != 0 && !slices.Contains([]string{".tar", ".tgz", ".gz"}, strings.ToLower(filepath.Ext(name))):
		return &Source{Dir: prefixOf(name), Program: name}, nil
	}
	return openArchive(name)
}

// programDirs are where a folder that is laid out as an image has its programs.
var programDirs = []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin", "/"}

// prefixOf returns the folder that a program is installed in.
func prefixOf(program string) string {
	for _, dir := range programDirs {
		if prefix, found := strings.CutSuffix(filepath.Dir(program), dir); found {
			return cmp.Or(prefix, "/")
		}
	}
	return filepath.Dir(program)
}

// Path lists the folders in which a process that runs from the source finds the source's programs.
func (s *Source) Path() (dirs []string) {
	if s.IsImage() {
		for _, pair := range s.Env {
			if list, found := strings.CutPrefix(pair, "PATH="); found {
				dirs = filepath.SplitList(list)
			}
		}
		return append(dirs, programDirs...)
	}
	if s.Program != "" {
		return []string{filepath.Dir(s.Program)}
	}
	for _, dir := range programDirs {
		if info, err := os.Stat(filepath.Join(s.Dir, dir)); err == nil && info.IsDir() {
			dirs = append(dirs, filepath.Join(s.Dir, dir))
		}
	}
	return dirs
}

// Find returns the path by which a process that runs from the source finds one of its programs, and the file on this machine.
func (s *Source) Find(program string) (found, file string, err error) {
	candidates := []string{program}
	if !strings.Contains(program, "/") {
		candidates = nil
		for _, dir := range s.Path() {
			candidates = append(candidates, path.Join(dir, program))
		}
	}
	for _, found := range candidates {
		file := found
		if s.IsImage() {
			file = Within(s.Dir, found)
		}
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return found, file, nil
		}
	}
	if s.IsImage() {
		return "", "", fmt.Errorf("the image has no program %s", program)
	}
	return "", "", fmt.Errorf("%s is a folder with no %s in it", s.Dir, program)
}

// maxLinks is the kernel's own bound on the links in one path.
const maxLinks = 40

// Within returns where a path leads for a process whose root is the folder. No link and no ".." leads out of that.
func Within(root, name string) string {
	resolved, rest := "/", strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		next := path.Join(resolved, rest[0])
		rest = rest[1:]
		link, err := os.Readlink(filepath.Join(root, next))
		switch {
		case err != nil:
			resolved = next
		case links == maxLinks:
			return filepath.Join(root, "\x00") // no call accepts it
		case path.IsAbs(link):
			resolved = "/"
			fallthrough
		default:
			links, rest = links+1, append(strings.Split(link, "/"), rest...)
		}
	}
	return filepath.Join(root, resolved)
}
