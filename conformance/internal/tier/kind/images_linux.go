package kind

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/topology/rootfs"

	"github.com/throughline/throughline/internal/awake"

	cluster "github.com/throughline/throughline/topology/kind"
	"github.com/throughline/throughline/topology/kind/image"
	"github.com/throughline/throughline/topology/sandbox"
)

const (
	// ownImage has the running executable. It is the one that deploy/ names.
	ownImage = image.Repository + ":latest"
	podImage = image.Repository + "/pod:latest"
	// loadedImages is a node's folder with a file for each archive that it has been given.
	loadedImages = "/var/lib/throughline-images"
)

// archive is images that the nodes need.
type archive struct {
	// key tells it from the others of one run.
	key  string
	open func() (io.ReadCloser, error)
}

// made is an archive that is written when the first node lacks it.
func made(reference string, build func() (*image.Image, error)) archive {
	write := sync.OnceValues(func() ([]byte, error) {
		var data bytes.Buffer
		i, err := build()
		if err == nil {
			err = i.Write(&data, reference)
		}
		return data.Bytes(), err
	})
	return archive{reference, func() (io.ReadCloser, error) {
		data, err := write()
		return io.NopCloser(bytes.NewReader(data)), err
	}}
}

func short(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))[:12] }

// imageOf names the image of a component that has a manifest.
func imageOf(b runner.Component) string {
	if b.KubeProxy {
		return image.Repository + "/kube-proxy:" + short(b.Root+b.Command[0])
	}
	return ownImage
}

// archivesOf lists what the job needs. Tools come from a node, so that they use the same tables as its kubelet.
func archivesOf(job *runner.Job, controlPlane *machine) []archive {
	node := image.Root(controlPlane.process.Path(""))
	archives := []archive{made(podImage, func() (*image.Image, error) { return image.New(node).Take("sleep"), nil })}
	own := false
	for _, b := range slices.Concat(slices.Collect(maps.Values(job.Builds))...) {
		switch {
		case b.Installation != nil:
			for _, file := range b.Installation.Images {
				archives = append(archives, archive{file, func() (io.ReadCloser, error) { return os.Open(file) }})
			}
		case b.KubeProxy:
			archives = append(archives, made(imageOf(b), func() (*image.Image, error) {
				return kubeProxyImage(node, rootfs.Within(cmp.Or(b.Root, "/"), b.Command[0]))
			}))
		default:
			own = true
		}
	}
	if own {
		archives = append(archives, made(ownImage, selfImage))
	}
	return archives
}

func kubeProxyImage(node image.Root, program string) (*image.Image, error) {
	data, err := os.ReadFile(program)
	i := image.New(node).Add(filepath.Base(program), data).Take("sh", "cat", "nft", "conntrack").TakePlugins("usr/lib/*/xtables/*.so")
	for _, family := range []string{"iptables", "ip6tables"} {
		i.Take(family, family+"-save", family+"-restore")
	}
	return i, err
}

// selfImage holds the running executable, also under the names of its roles.
func selfImage() (*image.Image, error) {
	data, err := os.ReadFile(sandbox.Self)
	return image.New(image.Root("/")).Add("throughline", data).Link(runner.AgentRole, "throughline").Link(runner.ControllerRole, "throughline"), err
}

func loadImages(m *machine, archives []archive) error {
	for _, a := range archives {
		mark := m.process.Path(filepath.Join(loadedImages, short(a.key)))
		if _, err := os.Stat(mark); err == nil {
			continue
		}
		if err := load(m, a); err != nil {
			return fmt.Errorf("load %s: %w", a.key, err)
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(mark), 0o755), os.WriteFile(mark, nil, 0o644)); err != nil {
			return err
		}
	}
	return nil
}

func load(m *machine, a archive) error {
	ctx, cancel := awake.WithTimeout(context.Background(), 3*patience)
	defer cancel()
	data, err := a.open()
	if err != nil {
		return err
	}
	return errors.Join(cluster.Load(ctx, m.process, data), data.Close())
}
