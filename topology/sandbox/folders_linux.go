package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// sharedFolders are where programs keep their locks, sockets, state and logs under fixed names. /run comes
// last, since the folders that cover the others are in it.
var sharedFolders = []string{"/var/lib", "/var/log", "/run"}

// coverSharedFolders gives the calling thread's mount namespace each of them anew, kept in store. Each begins with the real
// one's links, and with its folders empty. What is named stays in view, but what is written there goes no further than the store.
func coverSharedFolders(store, keep string, named []string) error {
	for _, folder := range sharedFolders {
		if info, err := os.Lstat(folder); err != nil || !info.IsDir() {
			continue // a system that lacks it has nothing there to protect
		}
		c := cover{folder: folder, dir: filepath.Join(store, folder), layers: filepath.Join(store, "layers")}
		if err := c.prepare(named); err != nil {
			return fmt.Errorf("make a private %s: %w", folder, err)
		}
		if within(keep, folder) {
			if err := errors.Join(os.MkdirAll(c.at(keep), 0o755), mount(keep, c.at(keep), "", unix.MS_BIND|unix.MS_REC)); err != nil {
				return err
			}
		}
		if err := mount(c.dir, folder, "", unix.MS_BIND|unix.MS_REC); err != nil {
			return err
		}
	}
	return nil
}

func within(path, folder string) bool { return strings.HasPrefix(path, folder+"/") }

// cover is a folder, dir, that is to stand in the place of another.
type cover struct{ folder, dir, layers string }

// at is where the cover has a path of the real folder.
func (c cover) at(path string) string { return c.dir + strings.TrimPrefix(path, c.folder) }

func (c cover) prepare(named []string) error {
	entries, err := os.ReadDir(c.folder)
	if err = errors.Join(err, os.MkdirAll(c.dir, 0o755), os.MkdirAll(c.layers, 0o755)); err != nil {
		return err
	}
	// An entry may vanish meanwhile.
	for _, entry := range entries {
		path := filepath.Join(c.folder, entry.Name())
		if link, err := os.Readlink(path); err == nil {
			_ = os.Symlink(link, c.at(path))
		} else if info, err := entry.Info(); err == nil && info.IsDir() && os.Mkdir(c.at(path), 0o755) == nil {
			_ = os.Chmod(c.at(path), info.Mode()&(fs.ModePerm|fs.ModeSticky))
		}
	}
	for _, path := range c.toShow(named) {
		if err := c.show(path); err != nil {
			return fmt.Errorf("keep %s in view: %w", path, err)
		}
	}
	return nil
}

// toShow lists, outermost first, the folder's entries that hold a named path, and the mount points on the way to it.
func (c cover) toShow(named []string) (paths []string) {
	for _, path := range named {
		for ; within(path, c.folder) && !within(path+"/", root); path = filepath.Dir(path) {
			var stat unix.Statx_t
			err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, 0, &stat)
			if err == nil && (filepath.Dir(path) == c.folder || stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0) {
				paths = append(paths, path)
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// show copies a file, and lays a layer in memory over a folder. A socket stays hidden, since to use it is to reach the real machine.
func (c cover) show(path string) error {
	info, err := os.Lstat(path)
	if err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return err
	}
	if !info.IsDir() {
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return os.WriteFile(c.at(path), data, info.Mode().Perm())
	}
	return overlay(path, c.layers, c.at(path))
}

// overlay shows a folder at target, and keeps all changes in a new folder below layers.
func overlay(folder, layers, target string) error {
	// By its descriptor, a folder's name needs no escaping among the options.
	lower, err := os.Open(folder)
	if err != nil {
		return err
	}
	defer func() { _ = lower.Close() }()
	layer, err := os.MkdirTemp(layers, "layer-")
	if err != nil {
		return err
	}
	upper, work := filepath.Join(layer, "upper"), filepath.Join(layer, "work")
	if err := errors.Join(os.Mkdir(upper, 0o755), os.Mkdir(work, 0o755)); err != nil {
		return err
	}
	options := fmt.Sprintf("lowerdir=/proc/self/fd/%d,upperdir=%s,workdir=%s", lower.Fd(), upper, work)
	return os.NewSyscallError("mount an overlay", unix.Mount("overlay", target, "overlay", 0, options))
}

// maxLinks is the kernel's own bound on a chain of links.
const maxLinks = 40

var pathInText = regexp.MustCompile(`/[^\s"':,;=()<>|&]+`)

// namedPaths returns what exists of the paths in the texts, and every step of the links by which they lead elsewhere.
// A path with spaces is found if it ends its text.
func namedPaths(texts []string) (paths []string) {
	for _, text := range texts {
		found := pathInText.FindAllString(text, -1)
		if i := strings.IndexByte(text, '/'); i >= 0 {
			found = append(found, text[i:])
		}
		for _, path := range found {
			paths = append(paths, follow(filepath.Clean(path))...)
		}
	}
	return paths
}

func follow(path string) (steps []string) {
	for range maxLinks {
		dir, err := filepath.EvalSymlinks(filepath.Dir(path))
		if err != nil {
			return steps
		}
		path = filepath.Join(dir, filepath.Base(path))
		if _, err := os.Lstat(path); err != nil {
			return steps
		}
		steps = append(steps, path)
		link, err := os.Readlink(path)
		if err != nil {
			return steps
		}
		if !filepath.IsAbs(link) {
			link = filepath.Join(dir, link)
		}
		path = link
	}
	return steps
}
