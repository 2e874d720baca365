package simulated

import (
	"maps"
	"slices"
	"time"
)

// Events take a seeded time, in order within one resource. Some of a node's take long enough for a slice to overtake its Service.
const (
	minDelay, usualDelay = 100 * time.Microsecond, 2 * time.Millisecond
	longDelay            = 40 * time.Millisecond
	oneLateIn            = 8
	// maxBackoff is the most that a client waits to watch again.
	maxBackoff = 100 * time.Millisecond
)

// client is one host's view of the API. It implements world.Gate.
type client struct {
	api *api
	// laggard means that some events take long.
	laggard bool
	down    bool
	holds   map[string]*hold
	// watches are those of the host's present process.
	watches []*watch
}

// hold covers an object if all differs from its presence in named.
type hold struct {
	all   bool
	named map[string]bool
}

func (h *hold) covers(name string) bool { return h != nil && h.all != h.named[name] }

// watch is a reflector: a list, and then the events since.
type watch struct {
	resource, kind string
	// selects is nil for a watch of every object.
	selects func(*version) bool
	replace func([]*version)
	event   func(*version)

	// listed means that events follow a list. Broken means that they wait for the watch to be taken up again.
	listed, broken bool
	pending        []*version
	// due is when the last event under way arrives. Those of an earlier epoch never do.
	due   time.Duration
	epoch int
}

func (a *api) newClient(laggard bool) *client {
	c := &client{api: a, laggard: laggard, holds: map[string]*hold{}}
	a.clients = append(a.clients, c)
	return c
}

func (c *client) watch(w *watch) {
	c.watches = append(c.watches, w)
	c.listLater(w, c.delay())
}

// hangUp ends every watch, as the end of a process does.
func (c *client) hangUp() {
	for _, w := range c.watches {
		w.epoch++
	}
	c.watches = nil
}

func (c *client) delay() time.Duration {
	if c.laggard && c.api.random.IntN(oneLateIn) == 0 {
		return c.api.between(usualDelay, longDelay)
	}
	return c.api.between(minDelay, usualDelay)
}

func (c *client) later(w *watch, delay time.Duration, do func()) {
	epoch := w.epoch
	c.api.clock.After(delay, func() {
		if w.epoch == epoch {
			do()
		}
	})
}

func (c *client) listLater(w *watch, delay time.Duration) { c.later(w, delay, func() { c.list(w) }) }

// list waits, until it is called again, for as long as the answer would hold an object back: the API is late, but never lies.
func (c *client) list(w *watch) {
	h := c.holds[w.resource]
	if w.listed || c.down || h != nil && h.all || slices.ContainsFunc(w.pending, func(v *version) bool { return h.covers(v.name) }) {
		return
	}
	var all []*version
	objects := c.api.objects[w.kind]
	for _, name := range slices.Sorted(maps.Keys(objects)) {
		switch v := objects[name]; {
		case w.selects != nil && !w.selects(v):
		case h.covers(name):
			return
		default:
			all = append(all, v)
		}
	}
	w.listed, w.broken, w.pending = true, false, nil
	w.replace(all)
}

func (c *client) changed(v *version) {
	for _, w := range c.watches {
		switch {
		case w.kind != v.Kind || w.selects != nil && !w.selects(v):
		case !w.listed || w.broken || c.holds[w.resource].covers(v.name):
			w.pending = append(w.pending, v)
		default:
			c.deliver(w, v)
		}
	}
}

func (c *client) deliver(w *watch, v *version) {
	now := c.api.Now()
	w.due = max(w.due, now+c.delay())
	c.later(w, w.due-now, func() { w.event(v) })
}

// flush delivers the pending events that are wanted, and no longer held.
func (c *client) flush(w *watch, wanted func(*version) bool) {
	if !w.listed || w.broken {
		return
	}
	w.pending = slices.DeleteFunc(w.pending, func(v *version) bool {
		goes := wanted(v) && !c.holds[w.resource].covers(v.name)
		if goes {
			c.deliver(w, v)
		}
		return goes
	})
}

func every(*version) bool { return true }

func (c *client) setHeld(resource string, names []string, held bool) {
	h := c.holds[resource]
	if h == nil || len(names) == 0 {
		h = &hold{all: held && len(names) == 0, named: map[string]bool{}}
		c.holds[resource] = h
	}
	for _, name := range names {
		h.named[name] = held != h.all
	}
}

func (c *client) Hold(resource string, names ...string) { c.setHeld(resource, names, true) }

func (c *client) Release(resource string, names ...string) {
	c.setHeld(resource, names, false)
	for _, w := range c.watches {
		if w.resource != resource {
			continue
		}
		for _, name := range names {
			c.flush(w, func(v *version) bool { return v.name == name })
		}
		c.flush(w, every)
		if !w.listed {
			c.listLater(w, c.delay())
		}
	}
}

func (c *client) BreakWatches(resource string) {
	delete(c.holds, resource)
	for _, w := range c.watches {
		if w.resource == resource {
			c.expire(w, c.api.between(minDelay, maxBackoff))
		}
	}
}

// expire drops what the watch has not delivered, and lists again.
func (c *client) expire(w *watch, backoff time.Duration) {
	w.epoch++
	w.listed = false
	c.listLater(w, backoff)
}

// SetDown starts or ends an outage. After one, a watch goes on where it was or has to list again, by the seed.
func (c *client) SetDown(down bool) {
	c.down = down
	for _, w := range c.watches {
		switch backoff := c.api.between(minDelay, maxBackoff); {
		case down:
			w.broken = true
		case !w.listed || c.api.random.IntN(2) == 0:
			c.expire(w, backoff)
		default:
			c.later(w, backoff, func() {
				w.broken = c.down
				c.flush(w, every)
			})
		}
	}
}
