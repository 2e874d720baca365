package plan

import (
	"errors"
	"fmt"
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
	sites  sites
	// claims is by source, and dirty lists the sites that are marked so.
	claims map[string][]Claim
	dirty  []*site

	active, uncommitted bool
}

// NewReconciler adopts what the writer holds. The first Sync deletes whatever
// is unclaimed, so every source must have been Set by then.
func NewReconciler(keying Keying, writer Writer) *Reconciler {
	r := &Reconciler{
		keying: keying, writer: writer, sites: sitesOf(writer.Entries()), claims: map[string][]Claim{},
		// An earlier agent may have died between a write and its commit.
		uncommitted: true,
	}
	for _, s := range r.sites {
		r.mark(s)
	}
	return r
}

func (r *Reconciler) mark(s *site) *site {
	if !s.dirty {
		s.dirty, r.dirty = true, append(r.dirty, s)
	}
	return s
}

// Set replaces the claims of one source, such as a Service. It keeps the slice, and writes nothing.
func (r *Reconciler) Set(source string, claims []Claim) {
	for _, c := range r.claims[source] {
		r.mark(r.sites[c.Frontend.Addr]).withdraw(source)
	}
	for i := range claims {
		r.mark(r.sites.at(claims[i].Frontend.Addr)).add(source, &claims[i])
	}
	r.claims[source] = claims
	if len(claims) == 0 {
		delete(r.claims, source)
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
	writes := planSites(r.keying, r.dirty)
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
			r.sites[put.Frontend.Addr].hold(put.Frontend.Protocol, put.planned)
		}
	}
	if !r.active {
		if err := r.writer.Activate(); err != nil {
			return failures, wrote, err
		}
		r.active, r.uncommitted = true, true
	}
	for _, f := range writes.Deletes {
		if s := r.sites[f.Addr]; succeeded(f, s.entry(f.Protocol).Owner, r.writer.Delete(f)) {
			s.hold(f.Protocol, nil)
		}
	}
	for _, s := range r.dirty {
		s.dirty = false
		if len(s.claims)+len(s.actual) == 0 {
			delete(r.sites, s.addr)
		}
	}
	r.dirty = nil
	for _, f := range failures {
		r.mark(r.sites[f.Frontend.Addr])
	}
	return failures, wrote, nil
}
