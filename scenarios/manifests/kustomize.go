package manifests

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

func isKustomization(path string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path))
}

// readKustomizations reads what the outermost of them build, and returns every file that went into one.
func (l *loader) readKustomizations(paths []string) (used map[string]bool, err error) {
	used, inner := map[string]bool{}, map[string]bool{}
	built, failed := map[string][]byte{}, map[string]error{}
	for _, path := range paths {
		disk := localFiles{FileSystem: filesys.MakeFsOnDisk(), loader: l, read: map[string]bool{}, refused: new(error)}
		objects, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(disk, filepath.Dir(path))
		if err == nil {
			built[path], err = objects.AsYaml()
		}
		if *disk.refused != nil {
			return nil, *disk.refused
		}
		failed[path] = err
		maps.Copy(used, disk.read)
		delete(disk.read, realPath(path))
		maps.Copy(inner, disk.read)
	}
	for _, path := range paths {
		switch {
		case inner[realPath(path)]: // a base or a component, which need not build alone
		case failed[path] != nil:
			return nil, fmt.Errorf("%s: kustomize: %w", path, failed[path])
		default:
			if err := l.readText("the output of "+path, built[path]); err != nil {
				return nil, err
			}
		}
	}
	return used, nil
}

// localFiles lets Kustomize read within the loader's limits, and keeps it from fetching anything.
type localFiles struct {
	filesys.FileSystem
	loader *loader
	read   map[string]bool
	// refused has the first cause, since Kustomize takes a kustomization that it cannot read for one that is not there.
	refused *error
}

func (f localFiles) ReadFile(path string) ([]byte, error) {
	if !exists(path) {
		return f.FileSystem.ReadFile(path)
	}
	text, err := f.loader.nextFile().Read(path)
	if err == nil && isKustomization(path) {
		err = refuseRemote(path, text)
	}
	if f.read[realPath(path)] = true; err != nil && isKustomization(path) && *f.refused == nil {
		*f.refused = err
	}
	return text, err
}

func refuseRemote(path string, text []byte) error {
	var k types.Kustomization
	if err := k.Unmarshal(text); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	k.FixKustomization()
	sources := slices.Concat(k.Resources, k.Components, k.Crds, k.Configurations, k.Generators, k.Transformers, k.Validators, []string{k.OpenAPI["path"]})
	for _, patch := range slices.Concat(k.Patches, k.PatchesJson6902) { //nolint:staticcheck // users' files still have it
		sources = append(sources, patch.Path)
	}
	for _, patch := range k.PatchesStrategicMerge { //nolint:staticcheck // likewise
		sources = append(sources, string(patch))
	}
	for _, replacement := range k.Replacements {
		sources = append(sources, replacement.Path)
	}
	for _, g := range k.ConfigMapGenerator {
		sources = slices.Concat(sources, g.FileSources, g.EnvSources)
	}
	for _, g := range k.SecretGenerator {
		sources = slices.Concat(sources, g.FileSources, g.EnvSources)
	}
	for _, source := range sources {
		inline := strings.ContainsAny(source, "\n{")
		if !inline && (strings.Contains(source, "://") || strings.Contains(source, "@") && !exists(filepath.Join(filepath.Dir(path), source)) || strings.HasPrefix(strings.ToLower(source), "github.com")) {
			return fmt.Errorf("%s: %.200q is not on this machine, and a run fetches nothing: give the output of kustomize build instead", path, source)
		}
	}
	return nil
}
