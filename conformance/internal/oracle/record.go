package oracle

import (
	"fmt"
	"slices"
	"sort"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Record reads a history, which may still be growing. It leaves out the testbed's own objects.
type Record struct {
	H     *history.History
	Hosts map[string]history.Host

	Services   Store[corev1.Service]
	Slices     Store[discoveryv1.EndpointSlice]
	Pods       Store[corev1.Pod]
	Namespaces Store[corev1.Namespace]
	Nodes      Store[corev1.Node]

	// Writes and Changes are sorted times. Changes also has those of faults. Between two, nothing differs.
	Writes, Changes []history.Time

	read    int
	readers map[schema.GroupKind]reader
}

type reader struct {
	add func(history.Object) error
	// quiet objects change by themselves, or bear on no flow through a node.
	quiet bool
}

// NewRecord reads nothing until [Record.Update].
func NewRecord(h *history.History) *Record {
	r := &Record{H: h, Hosts: map[string]history.Host{}, readers: map[schema.GroupKind]reader{}}
	r.Services, r.Pods, r.Namespaces = Keep[corev1.Service](r, "", "Service"), Keep[corev1.Pod](r, "", "Pod"), Keep[corev1.Namespace](r, "", "Namespace")
	r.Slices, r.Nodes = Keep[discoveryv1.EndpointSlice](r, discoveryv1.GroupName, "EndpointSlice"), Store[corev1.Node]{}
	r.ReadQuietly("", "Node", r.addNode)
	return r
}

// addNode counts a version as a change if it moves the node to another zone or address, or announces its deletion.
func (r *Record) addNode(o history.Object) error {
	before := r.Nodes.At("/"+o.Name, o.At)
	err := r.Nodes.Add(o)
	if after := r.Nodes.At("/"+o.Name, o.At); before != nil && after != nil && (Leaving(before) != Leaving(after) ||
		before.Labels[corev1.LabelTopologyZone] != after.Labels[corev1.LabelTopologyZone] || !slices.Equal(before.Status.Addresses, after.Status.Addresses)) {
		r.Writes = append(r.Writes, o.At)
	}
	return err
}

// Leaving reports whether the node is about to be deleted.
func Leaving(node *corev1.Node) bool {
	return node.DeletionTimestamp != nil || slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == "ToBeDeletedByClusterAutoscaler" })
}

// Keep returns a store that the record fills with the objects of a kind.
func Keep[T any](r *Record, group, kind string) Store[T] {
	s := Store[T]{}
	r.Read(group, kind, s.Add)
	return s
}

// Read hands each version of a kind's objects to add.
func (r *Record) Read(group, kind string, add func(history.Object) error) {
	r.readers[schema.GroupKind{Group: group, Kind: kind}] = reader{add: add}
}

// ReadQuietly is Read for a kind whose versions do not count as changes.
func (r *Record) ReadQuietly(group, kind string, add func(history.Object) error) {
	r.readers[schema.GroupKind{Group: group, Kind: kind}] = reader{add, true}
}

// Update takes in what the history has gained.
func (r *Record) Update() error {
	for _, host := range r.H.Hosts {
		r.Hosts[host.Name] = host
	}
	for ; r.read < len(r.H.Objects); r.read++ {
		o := r.H.Objects[r.read]
		reader, wanted := r.readers[schema.FromAPIVersionAndKind(o.APIVersion, o.Kind).GroupKind()]
		if !wanted || !reader.quiet && strings.HasPrefix(o.Name, timeline.ReservedPrefix) {
			continue
		}
		if err := reader.add(o); err != nil {
			return fmt.Errorf("%s %s in the history: %w", o.Kind, o.Name, err)
		}
		if !reader.quiet {
			r.Writes = append(r.Writes, o.At)
		}
	}
	r.Changes = append(r.Changes[:0], r.Writes...)
	for _, f := range r.H.Faults {
		r.Changes = append(r.Changes, f.Start, f.End)
	}
	slices.Sort(r.Changes)
	return nil
}

// Epoch counts the changes up to a moment.
func (r *Record) Epoch(t history.Time) int {
	return sort.Search(len(r.Changes), func(i int) bool { return r.Changes[i] > t })
}

// Has reports whether the target declared the feature.
func (r *Record) Has(f timeline.Feature) bool { return slices.Contains(r.H.Features, f) }

// Registered reports whether the node has a Node object.
func (r *Record) Registered(node string, t history.Time) bool { return r.Nodes.At("/"+node, t) != nil }
