package kubeapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// key names an object within its kind.
type key struct{ namespace, name string }

func (k key) String() string {
	if k.namespace == "" {
		return k.name
	}
	return k.namespace + "/" + k.name
}

func (k key) compare(other key) int {
	return cmp.Or(cmp.Compare(k.namespace, other.namespace), cmp.Compare(k.name, other.name))
}

// record is one version of one object. It never changes, so it can be read
// without a lock.
type record struct {
	key
	kind *kind // the version that json is in
	json []byte
	// protobuf is nil unless the kind is built in.
	protobuf []byte
	labels   labels.Set
	fields   fields.Set
}

func byKey(a, b *record) int { return a.compare(b.key) }

// as returns the object in a version of its kind. Versions differ only in name.
func (r *record) as(k *kind) []byte {
	if k.Version == r.kind.Version {
		return r.json
	}
	return editJSON(r.json, func(f map[string]json.RawMessage) { f["apiVersion"] = mustJSON(k.apiVersion()) })
}

// revision is one change to a collection.
type revision struct {
	version uint64
	before  *record // nil for a creation
	after   *record // for a deletion, the last state at the new version
	deleted bool
}

// collection holds the objects of one kind and their recent history. Watchers
// read the history at their own pace, so writers never wait for them.
type collection struct {
	records   map[key]*record
	history   []revision    // ascending; elements are never overwritten
	compacted uint64        // changes up to this version have left the history
	changed   chan struct{} // closed and replaced at each change
}

// collection returns the collection of a kind. The caller holds s.mu for writing.
func (s *Server) collection(gk schema.GroupKind) *collection {
	c := s.collections[gk]
	if c == nil {
		c = &collection{records: map[key]*record{}, changed: make(chan struct{})}
		s.collections[gk] = c
	}
	return c
}

func (c *collection) wake() {
	close(c.changed)
	c.changed = make(chan struct{})
}

// since returns the changes after a version.
func (c *collection) since(version uint64) ([]revision, error) {
	if version < c.compacted {
		return nil, apierrors.NewResourceExpired(fmt.Sprintf("too old resource version: %d (%d)", version, c.compacted))
	}
	return c.history[sort.Search(len(c.history), func(i int) bool { return c.history[i].version > version }):], nil
}

// at returns the objects as they were at a version, in no order.
func (c *collection) at(version uint64) ([]*record, error) {
	later, err := c.since(version)
	if err != nil {
		return nil, err
	}
	records := c.records
	if len(later) > 0 {
		records = maps.Clone(records)
	}
	for _, rev := range slices.Backward(later) {
		if rev.before == nil {
			delete(records, rev.after.key)
		} else {
			records[rev.after.key] = rev.before
		}
	}
	return slices.Collect(maps.Values(records)), nil
}

// commit stores or deletes an object under the next resource version. The
// caller holds s.mu for writing.
func (s *Server) commit(k *kind, obj object, deleted bool) ([]byte, error) {
	obj.SetResourceVersion(formatVersion(s.version + 1))
	data, err := json.Marshal(obj)
	if err != nil {
		return nil, err
	}
	s.version++
	r := &record{
		key:  key{obj.GetNamespace(), obj.GetName()},
		kind: k, json: data, protobuf: mustProtobuf(obj), labels: obj.GetLabels(), fields: selectableFields(obj),
	}
	c := s.collection(k.GroupKind())
	c.history = append(c.history, revision{version: s.version, before: c.records[r.key], after: r, deleted: deleted})
	if len(c.history) >= 2*s.historyLimit {
		c.compacted = c.history[s.historyLimit-1].version
		c.history = slices.Clone(c.history[s.historyLimit:])
	}
	if deleted {
		delete(c.records, r.key)
	} else {
		c.records[r.key] = r
	}
	if s.onChange != nil {
		s.onChange(Change{APIVersion: k.apiVersion(), Kind: k.Kind, Namespace: r.namespace, Name: r.name, Deleted: deleted, Object: data})
	}
	c.wake()
	return data, nil
}

func formatVersion(version uint64) string { return strconv.FormatUint(version, 10) }

// parseVersion reads a resource version; none is 0.
func parseVersion(text string) (uint64, error) {
	version, err := strconv.ParseUint(cmp.Or(text, "0"), 10, 64)
	if err != nil {
		return 0, apierrors.NewBadRequest(fmt.Sprintf("invalid resource version %q", text))
	}
	return version, nil
}

// checkReached refuses a version from the future. The caller holds s.mu.
func (s *Server) checkReached(version uint64) error {
	if version <= s.version {
		return nil
	}
	err := apierrors.NewTimeoutError(fmt.Sprintf("Too large resource version: %d, current: %d", version, s.version), 0)
	err.ErrStatus.Details.Causes = []metav1.StatusCause{{
		Type: metav1.CauseTypeResourceVersionTooLarge, Message: "Too large resource version",
	}}
	return err
}
