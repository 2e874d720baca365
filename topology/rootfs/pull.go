package rootfs

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

var platform = v1.Platform{OS: "linux", Architecture: runtime.GOARCH}

// isReference asks for a tag, a digest or a registry, so that a mistyped path is not looked for on Docker Hub.
func isReference(text string) bool {
	first, _, hasPath := strings.Cut(text, "/")
	_, err := name.ParseReference(text)
	return err == nil && !strings.HasPrefix(text, ".") && !strings.HasPrefix(text, "/") &&
		(strings.ContainsAny(text, ":@") || hasPath && strings.Contains(first, "."))
}

// pull asks the registry what a tag stands for each time, since tags move. It fetches only an image that the cache lacks.
func pull(ctx context.Context, text string, progress io.Writer) (*Source, error) {
	reference, err := name.ParseReference(text)
	if err != nil {
		return nil, err
	}
	c, err := openCache()
	if err != nil {
		return nil, err
	}
	last := filepath.Join(c.dir, fmt.Sprintf("reference-%x", sha256.Sum256([]byte(reference.Name()))))
	digest, _ := os.ReadFile(last) // it may never have been pulled
	known, unknown := c.load(string(digest))
	if _, pinned := reference.(name.Digest); pinned && unknown == nil {
		return known, nil
	}
	useCallersCredentials()
	image, err := remote.Image(reference, remote.WithContext(ctx), remote.WithPlatform(platform), remote.WithAuthFromKeychain(authn.DefaultKeychain))
	if _, answered := errors.AsType[*transport.Error](err); err != nil && !answered && unknown == nil && ctx.Err() == nil {
		known.Note = "the registry of " + text + " cannot be reached, so the image is the one that was last pulled"
		return known, nil
	}
	if err != nil {
		return nil, fmt.Errorf("there is no file %s, and no such image can be pulled: %s", text, strings.Join(strings.Fields(err.Error()), " "))
	}
	source, err := c.unpack(image, "pull "+text, progress)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", text, err)
	}
	return source, os.WriteFile(last, []byte(source.Digest), 0o600)
}

// useCallersCredentials finds the registry logins of the user who called sudo.
func useCallersCredentials() {
	caller, err := user.Lookup(os.Getenv("SUDO_USER"))
	if err != nil || os.Getenv("DOCKER_CONFIG") != "" {
		return
	}
	dir := filepath.Join(caller.HomeDir, ".docker")
	if _, err := os.Stat(filepath.Join(dir, "config.json")); err == nil {
		_ = os.Setenv("DOCKER_CONFIG", dir) // the name is valid
	}
}
