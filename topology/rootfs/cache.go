package rootfs

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/schollz/progressbar/v3"
)

// CacheDir is where the testbed keeps images between runs.
func CacheDir() (string, error) {
	if dir := os.Getenv("THROUGHLINE_CACHE"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no place to keep images: %w; set THROUGHLINE_CACHE", err)
	}
	return filepath.Join(dir, "throughline"), nil
}

// cache has a folder for each image, by the digest of its configuration. One that is there is whole.
type cache struct{ dir string }

func openCache() (cache, error) {
	base, err := CacheDir()
	if err != nil {
		return cache{}, err
	}
	c := cache{filepath.Join(base, "images")}
	return c, os.MkdirAll(c.dir, 0o700)
}

func (c cache) folder(digest string) string {
	return filepath.Join(c.dir, strings.ReplaceAll(digest, ":", "-"))
}

func (c cache) load(digest string) (*Source, error) {
	text, err := os.ReadFile(filepath.Join(c.folder(digest), "config.json"))
	if err != nil {
		return nil, err
	}
	var config v1.ConfigFile
	err = json.Unmarshal(text, &config)
	return &Source{Dir: filepath.Join(c.folder(digest), "root"), Digest: digest, Env: config.Config.Env}, err
}

func (c cache) unpack(image v1.Image, title string, progress io.Writer) (*Source, error) {
	digest, err := image.ConfigName()
	if err != nil {
		return nil, err
	}
	if source, err := c.load(digest.String()); err == nil {
		return source, nil
	}
	config, err := image.ConfigFile()
	if err != nil {
		return nil, err
	}
	if config.Architecture != "" && config.Architecture != platform.Architecture {
		return nil, fmt.Errorf("the image is for %s, and this machine is %s", config.Architecture, platform.Architecture)
	}
	draft, err := os.MkdirTemp(c.dir, "draft-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(draft) }()
	text, err := json.Marshal(config)
	if err = errors.Join(err, os.WriteFile(filepath.Join(draft, "config.json"), text, 0o644), os.Mkdir(filepath.Join(draft, "root"), 0o755)); err != nil {
		return nil, err
	}
	if err := extractLayers(image, filepath.Join(draft, "root"), title, progress); err != nil {
		return nil, err
	}
	_ = os.Rename(draft, c.folder(digest.String())) // another run may have come first
	return c.load(digest.String())
}

func extractLayers(image v1.Image, dir, title string, progress io.Writer) error {
	layers, err := image.Layers()
	if err != nil {
		return err
	}
	for i, layer := range layers {
		if title != "" {
			if layer, err = withProgress(layer, fmt.Sprintf("%s, layer %d of %d", title, i+1, len(layers)), progress); err != nil {
				return err
			}
		}
		archive, err := layer.Uncompressed()
		if err != nil {
			return err
		}
		err = extract(archive, dir)
		if err == nil {
			_, err = io.Copy(io.Discard, archive) // the digest is checked at the end
		}
		if err = errors.Join(err, archive.Close()); err != nil {
			return fmt.Errorf("layer %d: %w", i+1, err)
		}
	}
	return nil
}

// shownLayer counts the bytes that are read of it.
type shownLayer struct {
	v1.Layer
	bar *progressbar.ProgressBar
}

func withProgress(layer v1.Layer, title string, w io.Writer) (v1.Layer, error) {
	size, err := layer.Size()
	if err != nil {
		return nil, err
	}
	return partial.CompressedToLayer(shownLayer{layer, progressbar.NewOptions64(size,
		progressbar.OptionSetWriter(w), progressbar.OptionSetDescription(title), progressbar.OptionShowBytes(true),
		progressbar.OptionThrottle(time.Second), progressbar.OptionOnCompletion(func() { _, _ = fmt.Fprintln(w) }))})
}

func (l shownLayer) Compressed() (io.ReadCloser, error) {
	blob, err := l.Layer.Compressed()
	if err != nil {
		return nil, err
	}
	return new(progressbar.NewReader(blob, l.bar)), nil
}
