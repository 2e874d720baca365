package plan

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
)

// Writer is a datapath's service table. A packet sees each Put and Delete whole
// or not at all, and one that fails leaves the entry as it was.
type Writer interface {
	// Entries returns what the table holds, for the caller to keep.
	Entries() Table
	Put(Put) error
	Delete(Frontend) error
	// Activate makes this generation's programs the running ones.
	Activate() error
	// Commit ends a series of writes, and makes flows notice them.
	Commit() error
}

// FullError is a write that found no room.
type FullError struct {
	// Map names what is full, and Limit is its size.
	Map   string
	Limit int
}

// Error says which map is full.
func (e *FullError) Error() string {
	return fmt.Sprintf("the %s map is full (%d entries)", e.Map, e.Limit)
}

// Failure is a write that did not happen. The next Sync tries it again.
type Failure struct {
	Frontend Frontend
	Owner    string
	Err      error
}

// Reconciler keeps a Writer in step with claims, and plans only where something changed.
// It is not safe for concurrent use.
type Reconciler struct {
	keying Keying
	writer Writer
	actual Table
	// claims is by address and then source, and claimed is its reverse.
	claims  map[netip.AddrPort]map[string][]Claim
	claimed map[string][]netip.AddrPort
	dirty   map[netip.AddrPort]bool

	active, uncommitted bool
}

// NewReconciler adopts what the writer holds. The first Sync deletes whatever
// is unclaimed, so every source must have been Set by then.
func NewReconciler(keying Keying, writer Writer) *Reconciler {
	r := &Reconciler{
		keying: keying, writer: writer, actual: writer.Entries(),
		claims: map[netip.AddrPort]map[string][]Claim{}, claimed: map[string][]netip.AddrPort{}, dirty: map[netip.AddrPort]bool{},
		// An earlier agent may have died between a write and its commit.
		uncommitted: true,
	}
	for f := range r.actual {
		r.dirty[f.Addr] = true
	}
	return r
}

// Set replaces the claims of one source, such as a Service. It writes nothing.
func (r *Reconciler) Set(source string, claims []Claim) {
	for _, addr := range r.claimed[source] {
		r.dirty[addr] = true
		if delete(r.claims[addr], source); len(r.claims[addr]) == 0 {
			delete(r.claims, addr)
		}
	}
	delete(r.claimed, source)
	for _, c := range claims {
		addr := c.Frontend.Addr
		if r.claims[addr] == nil {
			r.claims[addr] = map[string][]Claim{}
		}
		r.claims[addr][source] = append(r.claims[addr][source], c)
		r.claimed[source], r.dirty[addr] = append(r.claimed[source], addr), true
	}
}

// Sync writes what has changed. A failure concerns one entry and holds up no
// other. An error means that the programs or the flows are not yet up to date.
func (r *Reconciler) Sync() ([]Failure, error) {
	failures, wrote, err := r.pass()
	if err == nil && wrote && len(failures) > 0 {
		// The later writes may have made room.
		failures, _, err = r.pass()
	}
	if r.uncommitted {
		failed := r.writer.Commit()
		r.uncommitted, err = failed != nil, errors.Join(err, failed)
	}
	return failures, err
}

func (r *Reconciler) pass() (failures []Failure, wrote bool, err error) {
	writes := r.plan()
	succeeded := func(f Frontend, owner Owner, err error) bool {
		if err != nil {
			failures = append(failures, Failure{f, owner.Name, err})
		} else {
			wrote, r.uncommitted = true, true
		}
		return err == nil
	}
	for _, put := range writes.Puts {
		if succeeded(put.Frontend, put.Entry.Owner, r.writer.Put(put)) {
			r.actual[put.Frontend] = put.Entry
		}
	}
	if !r.active {
		if err := r.writer.Activate(); err != nil {
			return failures, wrote, err
		}
		r.active, r.uncommitted = true, true
	}
	for _, f := range writes.Deletes {
		if succeeded(f, r.actual[f].Owner, r.writer.Delete(f)) {
			delete(r.actual, f)
		}
	}
	r.dirty = map[netip.AddrPort]bool{}
	for _, f := range failures {
		r.dirty[f.Frontend.Addr] = true
	}
	return failures, wrote, nil
}

func (r *Reconciler) plan() Writes {
	var claims []Claim
	actual := Table{}
	for addr := range r.dirty {
		for _, source := range slices.Sorted(maps.Keys(r.claims[addr])) {
			claims = append(claims, r.claims[addr][source]...)
		}
		for _, p := range protocols {
			if entry, exists := r.actual[Frontend{addr, p}]; exists {
				actual[Frontend{addr, p}] = entry
			}
		}
	}
	return Plan(r.keying, claims, actual)
}
