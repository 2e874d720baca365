package files

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// Write replaces the file at path atomically, and makes the folders above it.
// Under sudo, what it makes belongs to the user who called sudo.
func Write(path string, data []byte) error {
	dir := filepath.Dir(path)
	if err := makeDir(dir); err != nil {
		return err
	}
	f, err := os.CreateTemp(dir, ".throughline-*")
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	err = errors.Join(err, f.Chmod(0o644), f.Close(), giveToCaller(f.Name()))
	if err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		_ = os.Remove(f.Name())
	}
	return err
}

// WriteJSON writes v indented, or compact and compressed if path ends in ".gz".
func WriteJSON(path string, v any) error {
	_, stored, err := encode(path, v)
	if err != nil {
		return err
	}
	return Write(path, stored)
}

// encode returns v as JSON, and as it is stored at path.
func encode(path string, v any) (text, stored []byte, err error) {
	var plain, compressed bytes.Buffer
	enc := json.NewEncoder(&plain)
	if !strings.HasSuffix(path, ".gz") {
		enc.SetIndent("", "  ")
		enc.SetEscapeHTML(false)
		err = enc.Encode(v)
		return plain.Bytes(), plain.Bytes(), err
	}
	if err := enc.Encode(v); err != nil {
		return nil, nil, err
	}
	z, _ := gzip.NewWriterLevel(&compressed, gzip.BestSpeed) // the level is valid
	_, err = z.Write(plain.Bytes())
	err = errors.Join(err, z.Close())
	return plain.Bytes(), compressed.Bytes(), err
}

// makeDir is os.MkdirAll with Write's rule of ownership.
func makeDir(dir string) error {
	if info, err := os.Stat(dir); err == nil && info.IsDir() {
		return nil
	}
	if parent := filepath.Dir(dir); parent != dir {
		if err := makeDir(parent); err != nil {
			return err
		}
	}
	err := os.Mkdir(dir, 0o755)
	if errors.Is(err, fs.ErrExist) {
		if info, statErr := os.Stat(dir); statErr == nil && info.IsDir() {
			return nil // a parallel writer made it
		}
	}
	if err != nil {
		return err
	}
	return giveToCaller(dir)
}

func giveToCaller(path string) error {
	uid, uidErr := strconv.Atoi(os.Getenv("SUDO_UID"))
	gid, gidErr := strconv.Atoi(os.Getenv("SUDO_GID"))
	if os.Geteuid() == 0 && uidErr == nil && gidErr == nil {
		return os.Lchown(path, uid, gid)
	}
	return nil
}

// Move renames a file, and makes the folders above its new place.
func Move(from, to string) error {
	if _, err := os.Lstat(from); err != nil {
		return err
	}
	if err := makeDir(filepath.Dir(to)); err != nil {
		return err
	}
	return os.Rename(from, to)
}

// Append adds to a file, which it makes as [Write] does.
func Append(path string, data []byte) error {
	f, err := open(path, os.O_WRONLY|os.O_APPEND)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Close())
}

func open(path string, flags int) (*os.File, error) {
	if err := makeDir(filepath.Dir(path)); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, flags|os.O_CREATE|syscall.O_NOFOLLOW, 0o644)
	if err != nil {
		return nil, err
	}
	if err := giveToCaller(path); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}
