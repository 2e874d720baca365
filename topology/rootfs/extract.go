package rootfs

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

const (
	// A layer deletes a name of the layers below it by an entry with this prefix, and all of a folder's by the opaque one.
	whiteout = ".wh."
	opaque   = whiteout + whiteout + ".opq"
)

// extract lays a tar file over a folder, as a container runtime does with a layer: each name is resolved as
// if the folder were the root. It makes no device, and nothing that runs as another user.
func extract(archive io.Reader, dir string) error {
	own := map[string]bool{}
	for entries := tar.NewReader(archive); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := place(header, entries, dir, own); err != nil {
			return fmt.Errorf("%.200q: %w", header.Name, err)
		}
	}
}

// locate resolves all of a name but its last part.
func locate(dir, name string) string {
	parent, base := path.Split(path.Clean("/" + name))
	return filepath.Join(Within(dir, parent), base)
}

// place notes in own what the present layer has made.
func place(header *tar.Header, content io.Reader, dir string, own map[string]bool) error {
	file := locate(dir, header.Name)
	if file == dir {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	if strings.HasPrefix(filepath.Base(file), whiteout) {
		return whiteOut(file, own)
	}
	for made := file; made != dir; made = filepath.Dir(made) {
		own[made] = true
	}
	mode := header.FileInfo().Mode() & (fs.ModePerm | fs.ModeSticky)
	if old, err := os.Lstat(file); err == nil && (!old.IsDir() || header.Typeflag != tar.TypeDir) {
		if err := os.RemoveAll(file); err != nil {
			return err
		}
	}
	switch header.Typeflag {
	case tar.TypeDir:
		return errors.Join(os.MkdirAll(file, 0o755), os.Chmod(file, mode|0o700))
	case tar.TypeSymlink:
		return os.Symlink(header.Linkname, file)
	case tar.TypeLink:
		return os.Link(Within(dir, header.Linkname), file)
	case tar.TypeReg:
		f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(f, content)
		return errors.Join(err, f.Chmod(mode), f.Close())
	}
	return nil
}

func whiteOut(marker string, own map[string]bool) error {
	dir, name := filepath.Split(marker)
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if file := filepath.Join(dir, entry.Name()); !own[file] && (name == opaque || name == whiteout+entry.Name()) {
			err = errors.Join(err, os.RemoveAll(file))
		}
	}
	return err
}
