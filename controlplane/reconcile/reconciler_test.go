package reconcile_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/throughline/throughline/controlplane/internal/plannertest"
	"github.com/throughline/throughline/controlplane/reconcile"
)

var sources, copies = reconcile.Resource{Kind: "Source"}, reconcile.Resource{Kind: "Copy"}

// copier keeps a Copy for each Source, and is its own API.
type copier struct {
	has     map[reconcile.Resource]reconcile.Object
	version int
	broken  bool
	writes  []reconcile.Verb
}

func (*copier) Resources() []reconcile.Resource { return []reconcile.Resource{sources, copies} }

func (c *copier) Observe(r reconcile.Resource, _, after reconcile.Object) []reconcile.Key {
	c.has[r] = after
	return []reconcile.Key{{Name: "one"}}
}

func (c *copier) Plan(reconcile.Key, time.Time) []reconcile.Write {
	switch {
	case c.has[sources] != nil && c.has[copies] == nil:
		return []reconcile.Write{{Verb: reconcile.Create, Resource: copies, Object: c.has[sources]}}
	case c.has[sources] == nil && c.has[copies] != nil:
		return []reconcile.Write{{Verb: reconcile.Delete, Resource: copies, Object: c.has[copies]}}
	}
	return nil
}

func (c *copier) Write(_ context.Context, w reconcile.Write) (reconcile.Object, error) {
	if c.broken {
		return nil, errors.New("no API")
	}
	c.version, c.writes = c.version+1, append(c.writes, w.Verb)
	return object(c.version, c.version), nil
}

func object(created, version int) reconcile.Object {
	o := &unstructured.Unstructured{}
	o.SetName("one")
	o.SetUID(types.UID(fmt.Sprint(created)))
	o.SetResourceVersion(fmt.Sprint(version))
	return o
}

type rig struct {
	*copier
	*plannertest.Stepper
	t *testing.T
}

func newRig(t *testing.T) *rig {
	c := &copier{has: map[reconcile.Resource]reconcile.Object{}, version: 10}
	return &rig{c, plannertest.NewStepper(reconcile.NewReconciler(c, c).Controller()), t}
}

// expect runs a round, after which these must be all the writes so far.
func (r *rig) expect(writes string) {
	r.t.Helper()
	r.Step(max(r.Next.Sub(r.Now()), 0))
	if fmt.Sprint(r.writes) != writes {
		r.t.Fatalf("wrote %v, want %s", r.writes, writes)
	}
}

func TestNothingIsWrittenBeforeEveryResourceIsListed(t *testing.T) {
	r := newRig(t)
	r.List(copies, []reconcile.Object{object(1, 1)}, "1")
	r.expect("[]")
	r.List(sources, nil, "1")
	r.expect("[delete]")
}

func TestLateEventsAndListsUndoNoNewerWrite(t *testing.T) {
	r := newRig(t)
	r.List(copies, nil, "1")
	r.List(sources, []reconcile.Object{object(1, 1)}, "1")
	r.expect("[create]")
	r.List(copies, nil, "5")
	r.Event(copies, object(3, 4), true)
	r.expect("[create]")

	r.Event(sources, object(1, 12), true)
	r.expect("[create delete]")
	r.Event(copies, object(11, 11), false)
	r.expect("[create delete]")
	r.Event(copies, object(20, 20), false)
	r.expect("[create delete delete]")
}

func TestAFailedKeyIsTriedAgainLaterAndLater(t *testing.T) {
	r := newRig(t)
	r.broken = true
	r.List(copies, nil, "1")
	r.List(sources, []reconcile.Object{object(1, 1)}, "1")
	var last time.Duration
	for range 3 {
		r.expect("[]")
		wait := r.Next.Sub(r.Now())
		if wait <= last {
			t.Fatalf("the next round is in %s, after a wait of %s", wait, last)
		}
		last = wait
	}
	r.broken = false
	r.expect("[create]")
}
