package rootfs

import (
	"archive/tar"
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// imageOf makes a layer of each list. An entry is NAME=TEXT, NAME->LINK or NAME=>FILE for a hard link.
func imageOf(layers ...[]string) v1.Image {
	image := empty.Image
	for _, entries := range layers {
		var data bytes.Buffer
		w := tar.NewWriter(&data)
		for _, entry := range entries {
			file, text, _ := strings.Cut(entry, "=")
			header := &tar.Header{Name: file, Mode: 0o4755, Size: int64(len(text))}
			for arrow, kind := range map[string]byte{"->": tar.TypeSymlink, "=>": tar.TypeLink} {
				if file, link, isLink := strings.Cut(entry, arrow); isLink {
					header, text = &tar.Header{Name: file, Typeflag: kind, Linkname: link}, ""
				}
			}
			must(0, w.WriteHeader(header))
			must(io.WriteString(w, text))
		}
		must(0, w.Close())
		image = must(mutate.AppendLayers(image, must(tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data.Bytes())), nil }))))
	}
	return image
}

func saved(t *testing.T, image v1.Image) string {
	t.Setenv("THROUGHLINE_CACHE", t.TempDir())
	file := filepath.Join(t.TempDir(), "image.tar")
	must(0, tarball.WriteToFile(file, must(name.NewTag("example.test/proxy:1")), image))
	return file
}

func TestEveryFormOfAnImageGivesTheSameFiles(t *testing.T) {
	image := imageOf([]string{"usr/bin/proxy=old", "usr/bin/gone=x", "etc/a=x", "bin->/usr/bin"}, []string{"bin/proxy=new", "usr/bin/.wh.gone=", "etc/b=x", "etc/.wh..wh..opq="})
	folder := t.TempDir()
	must(0, must(layout.Write(folder, empty.Index)).AppendImage(image))
	for _, form := range []string{saved(t, image), folder} {
		t.Setenv("THROUGHLINE_CACHE", t.TempDir())
		source := must(Open(t.Context(), form, io.Discard))
		found, file, err := source.Find("proxy")
		if err != nil || found != "/usr/bin/proxy" || string(must(os.ReadFile(file))) != "new" || must(os.Stat(file)).Mode()&os.ModeSetuid != 0 {
			t.Errorf("%s has the program %s at %s: %v", form, found, file, err)
		}
		for file, wanted := range map[string]bool{"usr/bin/gone": false, "etc/a": false, "etc/b": true} {
			if _, err := os.Stat(filepath.Join(source.Dir, file)); (err == nil) != wanted {
				t.Errorf("%s, %s: %v", form, file, err)
			}
		}
	}
}

func TestNoEntryLeavesTheImagesFolder(t *testing.T) {
	outside := t.TempDir()
	kept, up := filepath.Join(outside, "kept"), strings.Repeat("../", 20)
	must(0, os.WriteFile(kept, []byte("real"), 0o644))
	for _, entries := range [][]string{
		{up + kept + "=changed"}, {kept + "=changed"}, {"link->" + outside, "link/kept=changed", "link/new=x"}, {"link->" + up + outside, "link/kept=changed"},
		{"link->" + kept, "link=changed"}, {"link=>" + up + kept, "link=changed"}, {"link->" + outside, "link/.wh.kept="}, {"link->" + outside, "link/.wh..wh..opq="},
		{"a->b", "b->a", "a/x=loop"}, {"dir/x=x", "dir/.wh...="},
	} {
		source, err := Open(t.Context(), saved(t, imageOf(entries)), io.Discard)
		if text, _ := os.ReadFile(kept); string(text) != "real" || len(must(os.ReadDir(outside))) != 1 {
			t.Fatalf("the entries %q reached beyond the folder", entries)
		}
		if err != nil {
			continue
		}
		if text, _ := os.ReadFile(Within(source.Dir, "link")); string(text) == "real" {
			t.Errorf("the entries %q show a file of the machine", entries)
		}
	}
}

func TestAnImageIsPulledOnceWithTheUsersCredentials(t *testing.T) {
	var layers atomic.Int32
	image := imageOf([]string{"bin/proxy=x"})
	layer := must(must(image.Layers())[0].Digest())
	handler := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "secret" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, layer.String()) {
			layers.Add(1)
		}
		handler.ServeHTTP(w, r)
	}))
	defer server.Close()
	host, config := server.Listener.Addr().String(), t.TempDir()
	reference := host + "/proxy:1"
	must(0, remote.Write(must(name.ParseReference(reference)), image, remote.WithAuth(&authn.Basic{Username: "user", Password: "secret"})))
	t.Setenv("THROUGHLINE_CACHE", t.TempDir())
	t.Setenv("DOCKER_CONFIG", config)
	if _, err := Open(t.Context(), reference, io.Discard); err == nil || !strings.Contains(err.Error(), "401") {
		t.Errorf("without credentials, the error is %v", err)
	}

	login := base64.StdEncoding.EncodeToString([]byte("user:secret"))
	must(0, os.WriteFile(filepath.Join(config, "config.json"), fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, host, login), 0o600))
	var progress strings.Builder
	first := must(Open(t.Context(), reference, &progress))
	if again := must(Open(t.Context(), reference, io.Discard)); again.Dir != first.Dir || layers.Load() != 1 || !strings.Contains(progress.String(), "layer 1 of 1") {
		t.Errorf("the layer was pulled %d times, with the progress %q", layers.Load(), &progress)
	}
}

func TestWhatIsNoImageIsNamed(t *testing.T) {
	t.Setenv("THROUGHLINE_CACHE", t.TempDir())
	t.Chdir(t.TempDir())
	must(0, os.WriteFile("notes.txt", []byte("hello"), 0o644))
	for source, says := range map[string]string{"notes.txt": "no image archive", "bin/absent": "no such file", "/dev/null": "no program, folder or image"} {
		if _, err := Open(t.Context(), source, io.Discard); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s gives the error %v", source, err)
		}
	}
}
