package kubeapi

import "net/http"

// maxListed bounds the memory of lists that no watch has followed.
const maxListed = 1024

// selection identifies the objects that a list or watch asks for, so that an
// informer's list can be matched with its watch.
type selection struct {
	group          string
	scope          key
	labels, fields string
}

func selectionOf(r *http.Request, rt route) selection {
	query := r.URL.Query()
	return selection{rt.Group, rt.key, query.Get("labelSelector"), query.Get("fieldSelector")}
}

type resumePoint struct {
	selection
	version uint64
}

// resumePoints decides which resource versions a watch may resume from.
//
// A client resumes from the last version that it received. Once events have been
// reordered, that version no longer says what the client knows: resuming could
// skip an event, or repeat old ones. The gate cannot tell how much of a response
// was read, so it expires all such versions as it sends them. A fresh list can
// carry the very same version, and so each list earns one watch from it.
type resumePoints struct {
	seen    uint64 // the newest version that has reached the gate
	expired uint64 // this version and older ones are refused
	broken  bool   // every version is refused until the next list
	listed  map[resumePoint]int
}

// expireThrough refuses every version that is not newer than the given one.
func (p *resumePoints) expireThrough(version uint64) { p.expired = max(p.expired, version) }

func (p *resumePoints) expireAll() {
	p.expireThrough(p.seen)
	p.broken = true
	clear(p.listed)
}

// synced notes that the client was sent a whole state at a version.
func (p *resumePoints) synced(version uint64) {
	p.seen = max(p.seen, version)
	if p.broken && version > 0 {
		p.expireThrough(version - 1)
		p.broken = false
	}
}

// list notes a complete list, which a watch is likely to follow.
func (p *resumePoints) list(at resumePoint) {
	p.synced(at.version)
	if len(p.listed) >= maxListed {
		clear(p.listed) // at worst, a client lists once more
	}
	p.listed[at]++
}

// reordered notes that a watch of the selection got events out of order.
func (p *resumePoints) reordered(of selection, newest uint64) {
	p.expireThrough(newest)
	for at := range p.listed {
		if at.selection == of {
			delete(p.listed, at)
		}
	}
}

// admit reports whether a watch may resume.
func (p *resumePoints) admit(from resumePoint) bool {
	if p.listed[from] == 0 {
		return !p.broken && from.version > p.expired
	}
	if p.listed[from]--; p.listed[from] == 0 {
		delete(p.listed, from)
	}
	return true
}
