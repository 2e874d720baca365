package kubeapi

import (
	"context"
	"net/http"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
)

var errDown = apierrors.NewServiceUnavailable("the API server is down")

// Gate is one client's door to an API, where faults are injected. It works over
// any handler that speaks the Kubernetes protocol in JSON and has numeric
// resource versions. It is safe for concurrent use.
//
// A gate delays and interrupts, but never lies: whatever it does, an informer
// behind it ends up equal to the API once nothing is held.
type Gate struct {
	upstream http.Handler

	mu        sync.Mutex
	resources map[string]*gatedResource
	allBroken bool // BreakWatches("") was called, which also covers resources not seen yet
	up        context.Context
	goDown    context.CancelFunc
}

// NewGate returns a gate that passes everything to upstream.
func NewGate(upstream http.Handler) *Gate {
	g := &Gate{upstream: upstream, resources: map[string]*gatedResource{}}
	g.up, g.goDown = context.WithCancel(context.Background())
	return g
}

// gatedResource is the client's view of one resource. Gate.mu guards it.
type gatedResource struct {
	// An object is held if all differs from its presence in named.
	all   bool
	named sets.Set[string]
	// withheld maps each held object that had an event queued to the selections
	// that it was queued for. It reveals a held object that has since been deleted.
	withheld map[string]sets.Set[selection]

	streams sets.Set[*stream]
	resumes resumePoints
	breaks  int           // counts calls of BreakWatches
	lifted  chan struct{} // closed and replaced when a hold is lifted
}

// resource needs g.mu held.
func (g *Gate) resource(name string) *gatedResource {
	res := g.resources[name]
	if res == nil {
		res = &gatedResource{
			named:    sets.New[string](),
			withheld: map[string]sets.Set[selection]{},
			streams:  sets.New[*stream](),
			resumes:  resumePoints{broken: g.allBroken, listed: map[resumePoint]int{}},
			lifted:   make(chan struct{}),
		}
		g.resources[name] = res
	}
	return res
}

func (res *gatedResource) holds(name string) bool { return res.all != res.named.Has(name) }

// setHeld holds or frees the named objects, or all if there are no names.
func (res *gatedResource) setHeld(held bool, names []string) {
	switch {
	case len(names) == 0:
		res.all = held
		clear(res.named)
	case held == res.all:
		res.named.Delete(names...)
	default:
		res.named.Insert(names...)
	}
	if held {
		return
	}
	for name := range res.withheld {
		if !res.holds(name) {
			delete(res.withheld, name)
		}
	}
	close(res.lifted)
	res.lifted = make(chan struct{})
}

// Hold delays this client's view of one resource, given by its plural such as
// "endpointslices". With names ("namespace/name", or "name" if cluster-scoped)
// it delays only those objects. Changes stored before the call still reach open
// watches.
//
// Watch events for held objects are queued while others pass. A list of a held
// resource, and a list or get that would include a held object, blocks until
// the release. A watch-list delivers the other initial events but holds the
// bookmark that ends them, and no later bookmark passes while events are
// queued. A watch that would resume past a queued event gets 410 Gone.
func (g *Gate) Hold(resource string, names ...string) {
	g.catchUp(resource)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.resource(resource).setHeld(true, names)
}

// Release delivers the queued events of the named objects, object by object in
// the order named, and stops holding them, also when the whole resource was
// held. With no names it releases the whole resource in the original order.
func (g *Gate) Release(resource string, names ...string) {
	if len(names) > 0 {
		g.catchUp(resource)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	res := g.resource(resource)
	res.setHeld(false, names)
	for s := range res.streams {
		s.release(names)
	}
}

// BreakWatches ends this client's watches of the resource ("" for all), throws
// away queued events, lifts that resource's hold, and forces a relist: each
// watch ends with a 410 Expired error event, and a watch that resumes from
// before the relist gets one too.
func (g *Gate) BreakWatches(resource string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if resource == "" {
		g.allBroken = true
	} else {
		g.resource(resource)
	}
	for name, res := range g.resources {
		if resource != "" && name != resource {
			continue
		}
		for s := range res.streams {
			s.expire()
		}
		res.breaks++
		res.resumes.expireAll()
		res.setHeld(false, nil)
	}
}

// SetDown starts or ends an outage. Open requests are cut, and new ones get 503
// with no Retry-After, as from a load balancer whose servers are dead. Holds
// outlast an outage.
func (g *Gate) SetDown(down bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if down {
		g.goDown()
		for _, res := range g.resources {
			for s := range res.streams {
				s.ready = nil
				s.end()
			}
		}
	} else if g.up.Err() != nil {
		g.up, g.goDown = context.WithCancel(context.Background())
	}
}

// ServeHTTP passes a request upstream, subject to the gate's faults.
func (g *Gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	up := g.up
	g.mu.Unlock()
	if up.Err() != nil {
		respondError(w, errDown)
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(up, cancel)()
	defer cutWhenDone(up, w, 0)()
	r = r.Clone(ctx)

	rt, ok := parseRoute(r.URL)
	if !ok || r.Method != http.MethodGet || rt.subresource != "" && rt.subresource != "status" {
		g.upstream.ServeHTTP(w, r)
		return
	}
	var err error
	switch err = askForJSON(r, rt); {
	case err != nil:
	case rt.watch:
		err = g.serveWatch(up, w, r, rt)
	default:
		err = g.serveRead(up, w, r, rt)
	}
	if err != nil {
		respondError(w, err)
	}
}
