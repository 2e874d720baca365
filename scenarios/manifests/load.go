// Package manifests turns a cluster's own Services into timelines. It reads
// Services, EndpointSlices and Nodes as kubectl and helm write them, and rebuilds
// each Service's shape on test addresses, under traffic, through an upgrade and
// its rollback.
//
// It is part of the testbed's machinery and is not a promised API.
package manifests

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/throughline/throughline/internal/files"
)

// limits bounds one call of Load.
type limits struct {
	// bytes and files count over all input, and aliased is the number of values that YAML aliases add to it.
	bytes, files, aliased int
	// entries counts the fields and list items of one file, all of which may be in memory at once.
	entries  int
	depth    int
	services int
}

var standardLimits = limits{
	bytes: files.MaxSize, files: 200_000, aliased: 5_000_000, entries: 12_000_000, depth: 200, services: 100_000,
}

// Cluster is what a set of manifests says about a cluster's Services.
type Cluster struct {
	services map[objectKey]defined[service]
	slices   map[objectKey]defined[endpointSlice]
	nodes    map[string]node
	// nodeAddresses tells the endpoints on a node's own network from pods.
	nodeAddresses map[netip.Addr]bool
	// passedOver counts what was not read, by what it is.
	passedOver map[string]int
}

// Load reads a file, every YAML and JSON file below a folder, or stdin if path
// is "-". An error names the file, the place and the cause.
func Load(path string, stdin io.Reader) (*Cluster, error) {
	return load(path, stdin, standardLimits)
}

// loader reads manifests into a Cluster.
type loader struct {
	*Cluster
	limits    limits
	bytes     int
	expansion files.Expansion
	// file is the name of the input that is being read.
	file string
}

func load(path string, stdin io.Reader, within limits) (*Cluster, error) {
	l := &loader{limits: within, expansion: files.Expansion{Aliased: within.aliased, Depth: within.depth}, Cluster: &Cluster{
		services: map[objectKey]defined[service]{}, slices: map[objectKey]defined[endpointSlice]{},
		nodes: map[string]node{}, nodeAddresses: map[netip.Addr]bool{}, passedOver: map[string]int{},
	}}
	var err error
	if path == "-" {
		path = "standard input"
		err = l.readStream(path, stdin)
	} else if info, statErr := os.Stat(path); statErr == nil && info.IsDir() {
		err = l.readFolder(path)
	} else {
		err = l.readFile(path)
	}
	switch {
	case err != nil:
		return nil, err
	case len(l.services) > 0:
		return l.Cluster, nil
	case len(l.passedOver)+len(l.slices)+len(l.nodes) == 0:
		return nil, fmt.Errorf("%s: empty, but Kubernetes Services were expected", path)
	}
	return nil, fmt.Errorf("%s: there is no Service in it. %s", path, strings.Join(l.Notes(), " "))
}

func (l *loader) readStream(name string, r io.Reader) error {
	if r == nil {
		return errors.New(name + " is not open")
	}
	text, err := l.nextFile().Stream(r)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return l.readText(name, text)
}

func (l *loader) readFile(path string) error {
	text, err := l.nextFile().Read(path)
	if err != nil {
		return err
	}
	return l.readText(path, text)
}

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
		case !isManifestName(path):
			l.passedOver["file without a .yaml, .yml or .json name"]++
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
	for _, path := range paths {
		if err := l.readFile(path); err != nil {
			return err
		}
	}
	return nil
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

func (l *loader) readText(name string, text []byte) error {
	l.file, text = name, tidy(text)
	for root, err := range documents(text, l.limits.depth) {
		if err == nil {
			err = l.checkExpansion(root)
		}
		if err == nil {
			err = l.readDocument(root)
		}
		if err != nil {
			return fmt.Errorf("%s: %w%s", name, err, hint(text, err))
		}
	}
	return nil
}
