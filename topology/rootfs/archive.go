package rootfs

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func openLayout(dir string) (*Source, error) {
	index, err := layout.ImageIndexFromPath(dir)
	if err != nil {
		return nil, fmt.Errorf("the image layout %s: %w", dir, err)
	}
	images, err := imagesIn(index, maxNesting)
	if err == nil && len(images) != 1 {
		err = fmt.Errorf("it has %d images for %s, and must have one", len(images), platform)
	}
	if err != nil {
		return nil, fmt.Errorf("the image layout %s: %w", dir, err)
	}
	return unpackLocal(dir, images[0])
}

// maxNesting bounds the indexes within indexes.
const maxNesting = 4

// imagesIn lists those for this machine's platform, each once.
func imagesIn(index v1.ImageIndex, depth int) (images []v1.Image, err error) {
	manifest, err := index.IndexManifest()
	if err != nil || depth == 0 {
		return nil, err
	}
	seen := map[v1.Hash]bool{}
	fits := func(d v1.Descriptor) bool {
		first := !seen[d.Digest]
		seen[d.Digest] = true
		return first && (d.Platform == nil || d.Platform.Satisfies(platform))
	}
	if images, err = partial.FindImages(index, fits); err != nil {
		return nil, err
	}
	for _, d := range manifest.Manifests {
		if !d.MediaType.IsIndex() {
			continue
		}
		inner, err := index.ImageIndex(d.Digest)
		if err != nil {
			return nil, err
		}
		more, err := imagesIn(inner, depth-1)
		if err != nil {
			return nil, err
		}
		images = append(images, more...)
	}
	return images, nil
}

// openArchive takes what docker save writes, or a layout in a tar file. Either may be compressed.
func openArchive(file string) (*Source, error) {
	image, notSaved := tarball.Image(func() (io.ReadCloser, error) { return openTar(file) }, nil)
	if notSaved == nil {
		return unpackLocal(file, image)
	}
	c, err := openCache()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(c.dir, "layout-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	archive, err := openTar(file)
	if err == nil {
		err = errors.Join(extract(archive, dir), archive.Close())
	}
	if _, notLayout := os.Stat(dir + "/oci-layout"); err != nil || notLayout != nil {
		return nil, fmt.Errorf("%s is not executable, and is no image archive: %w", file, notSaved)
	}
	return openLayout(dir)
}

func openTar(name string) (io.ReadCloser, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	buffered := bufio.NewReader(file)
	var plain io.Reader = buffered
	if magic, _ := buffered.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		if plain, err = gzip.NewReader(buffered); err != nil {
			return nil, errors.Join(err, file.Close())
		}
	}
	return struct {
		io.Reader
		io.Closer
	}{plain, file}, nil
}

func unpackLocal(name string, image v1.Image) (*Source, error) {
	c, err := openCache()
	if err != nil {
		return nil, err
	}
	source, err := c.unpack(image, "", io.Discard)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return source, nil
}
