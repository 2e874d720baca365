package manifests

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

func (l *loader) readFolder(root string) error {
	var paths []string
	seen := 0
	// The separator makes the walk follow a root that is a link.
	root = filepath.Clean(root) + string(filepath.Separator)
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		hidden := err == nil && path != root && strings.HasPrefix(entry.Name(), ".")
		if path != root {
			seen++
		}
		switch {
		case err != nil:
			return err
		case seen > l.limits.files:
			return fmt.Errorf("%s: more than the limit of %d files", root, l.limits.files)
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden || entry.IsDir():
		case !isManifestName(path) && !isKustomization(path):
			l.skip(path, "Files without a .yaml, .yml or .json name")
		default:
			paths = append(paths, path)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := l.measure(paths); err != nil {
		return err
	}
	used, err := l.readKustomizations(slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !isKustomization(path) }))
	if err != nil {
		return err
	}
	for _, path := range paths {
		if used[realPath(path)] {
			continue
		}
		if err := l.readFound(path); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) skip(path, what string) { l.skipped[what] = append(l.skipped[what], printable(path)) }

var (
	// objectField is in every manifest, and in next to nothing else that a repository keeps beside them.
	objectField = regexp.MustCompile(`\b(apiVersion|kind)["']?\s*:`)
	patchMark   = regexp.MustCompile(`\$patch["']?\s*:`)
)

// readFound reads a file that the user did not name. What is no manifest is passed over, but a broken manifest is an error.
func (l *loader) readFound(path string) error {
	text, err := l.nextFile().Read(path)
	if err != nil {
		return err
	}
	unreadable := func() bool { return newLoader(l.limits).readText(path, text) != nil }
	switch name := strings.ToLower(filepath.Base(path)); {
	case !objectField.Match(text) || name == "chart.yaml" && !bytes.Contains(text, []byte("kind")):
		l.skip(path, "Files that are no manifests")
	case bytes.Contains(text, []byte("{{")) && (inChart(path) || unreadable()):
		l.skip(path, "Helm templates, which need helm template")
	case strings.HasPrefix(name, "values") && exists(filepath.Join(filepath.Dir(path), "Chart.yaml")):
		l.skip(path, "Files that are no manifests")
	case patchMark.Match(text) || strings.Contains(name+"/"+filepath.Base(filepath.Dir(path)), "patch") && unreadable():
		l.skip(path, "Kustomize patches that no kustomization uses")
	default:
		return l.readText(path, text)
	}
	return nil
}

// inChart reports whether the file is among a Helm chart's templates.
func inChart(path string) bool {
	chart, _, found := strings.Cut(filepath.ToSlash(realPath(path)), "/templates/")
	return found && exists(filepath.Join(chart, "Chart.yaml"))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// realPath gives each file one name. A path that cannot be resolved cannot be read either.
func realPath(path string) string {
	path, _ = filepath.Abs(path)
	resolved, _ := filepath.EvalSymlinks(path)
	return cmp.Or(resolved, path)
}

// measure refuses files that are past a limit, alone or together, before the first of them is parsed.
func (l *loader) measure(paths []string) error {
	trial := loader{limits: l.limits, bytes: l.bytes}
	for _, path := range paths {
		// Opening a named pipe would wait for a writer.
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
			return fmt.Errorf("%s: not a regular file", path)
		}
		if err := trial.nextFile().Measure(path); err != nil {
			return err
		}
	}
	return nil
}

func isManifestName(path string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(strings.TrimSuffix(strings.ToLower(path), ".gz")))
}
