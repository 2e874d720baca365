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
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/throughline/throughline/internal/files"
	"github.com/throughline/throughline/scenarios/timeline"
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
	// legacy has the slices that stand for each Endpoints object.
	legacy map[objectKey]defined[[]endpointSlice]
	// passedOver counts the objects that were not read, and skipped names the files, by what they are.
	passedOver map[string]int
	skipped    map[string][]string
	// lacks has the features that the target does not, if that is known.
	lacks []timeline.Feature
}

// Load reads each path, which is a file, a folder, or "-" for stdin. An error names the file, the place and the cause.
func Load(stdin io.Reader, paths ...string) (*Cluster, error) {
	return load(stdin, standardLimits, paths...)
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

func newLoader(within limits) *loader {
	return &loader{limits: within, expansion: files.Expansion{Aliased: within.aliased, Depth: within.depth}, Cluster: &Cluster{
		services: map[objectKey]defined[service]{}, slices: map[objectKey]defined[endpointSlice]{}, legacy: map[objectKey]defined[[]endpointSlice]{},
		nodes: map[string]node{}, nodeAddresses: map[netip.Addr]bool{}, passedOver: map[string]int{}, skipped: map[string][]string{},
	}}
}

func load(stdin io.Reader, within limits, paths ...string) (*Cluster, error) {
	l, names := newLoader(within), slices.Clone(paths)
	for i, path := range paths {
		var err error
		switch info, statErr := os.Stat(path); {
		case path == "-":
			names[i] = "standard input"
			err = l.readStream(names[i], stdin)
		case statErr == nil && info.IsDir():
			err = l.readFolder(path)
		case statErr == nil && isKustomization(path):
			_, err = l.readKustomizations([]string{path})
		default:
			err = l.readFile(path)
		}
		if err != nil {
			return nil, err
		}
	}
	switch all := strings.Join(names, ", "); {
	case len(l.services) > 0:
		return l.Cluster, nil
	case len(l.passedOver)+len(l.skipped)+len(l.slices)+len(l.legacy)+len(l.nodes) == 0:
		return nil, fmt.Errorf("%s: empty, but Kubernetes Services were expected", all)
	default:
		return nil, fmt.Errorf("%s: there is no Service in it. %s", all, strings.Join(l.Notes(), " "))
	}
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

func (l *loader) readText(name string, text []byte) error {
	l.file, text = name, withoutLogs(tidy(text))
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
