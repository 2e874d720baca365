package targets

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/scenarios/timeline"
)

// installation is the part of a target file that the tier kind reads.
type installation struct {
	DaemonSet string   `yaml:"daemonSet"`
	Images    []string `yaml:"images"`
	Network   bool     `yaml:"network"`

	Install   []string `yaml:"install"`
	Upgrade   []string `yaml:"upgrade"`
	Rollback  []string `yaml:"rollback"`
	Uninstall []string `yaml:"uninstall"`

	BeforeDowngrade []string `yaml:"beforeDowngrade"`
	Dump            []string `yaml:"dump"`
}

func (r *componentReader) kind() error {
	in := r.Kind
	if in == nil {
		return nil
	}
	namespace, name, _ := strings.Cut(in.DaemonSet, "/")
	switch {
	case !r.c.Has(timeline.ProxyRole):
		return errors.New("only a proxy can be installed in a cluster")
	case len(validation.IsDNS1123Label(namespace)) > 0 || len(validation.IsDNS1123Subdomain(name)) > 0:
		return fmt.Errorf("daemonSet: %q is not NAMESPACE/NAME, such as kube-system/cilium", in.DaemonSet)
	case len(in.Install) == 0:
		return errors.New("install: missing: give the command that creates the DaemonSet, as a list")
	}
	var errs []error
	resolve := func(field string, command []string) []string {
		if len(command) == 0 {
			return nil
		}
		// A cluster brings its own kubectl.
		first := slices.Clone(command)
		if first[0] == "kubectl" {
			first[0] = "$(PATH)"
		}
		resolved, err := r.locate(first, runner.ClusterVariables())
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", field, err))
		} else if command[0] != "kubectl" {
			command = resolved
		}
		r.target.settings = append(r.target.settings, field+": "+strings.Join(command, " "))
		return command
	}
	r.c.Installation = &runner.Installation{
		DaemonSet: in.DaemonSet, Network: in.Network, BeforeDowngrade: in.BeforeDowngrade, Dump: in.Dump,
		Install: resolve("install", in.Install), Upgrade: resolve("upgrade", in.Upgrade),
		Rollback: resolve("rollback", in.Rollback), Uninstall: resolve("uninstall", in.Uninstall),
	}
	for _, image := range in.Images {
		image, err := imageOrArchive(r.dir, image)
		r.c.Installation.Images, errs = append(r.c.Installation.Images, image), append(errs, err)
	}
	return errors.Join(errs...)
}

// imageOrArchive returns an image's name as it is, and the absolute path of an archive.
func imageOrArchive(dir, image string) (string, error) {
	if image == "" || image[0] == '-' {
		return "", fmt.Errorf("images: %q is no image's name and no archive", image)
	}
	if !strings.HasSuffix(image, ".tar") && !filepath.IsAbs(image) && image[0] != '.' {
		return image, nil
	}
	if !filepath.IsAbs(image) {
		image = filepath.Join(dir, image)
	}
	if _, err := os.Stat(image); err != nil {
		return "", fmt.Errorf("images: %w", err)
	}
	return image, nil
}
