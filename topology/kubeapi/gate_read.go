package kubeapi

import (
	"context"
	"net/http"
	"slices"
)

// serveRead serves a get or list. It judges each answer after fetching it, so
// that a hold or a break that comes in between is honoured.
func (g *Gate) serveRead(up context.Context, w http.ResponseWriter, r *http.Request, rt route) error {
	sel := selectionOf(r, rt)
	for r.Context().Err() == nil {
		g.mu.Lock()
		res := g.resource(rt.Resource)
		breaks, lifted := res.breaks, res.lifted
		stalePage := res.resumes.broken && r.URL.Query().Get("continue") != ""
		g.mu.Unlock()
		if stalePage {
			return errExpired
		}

		answer, err := g.call(r).buffer()
		if err != nil {
			return err
		}
		var list identity
		if rt.name == "" {
			if list, err = answer.list(); err != nil {
				return err
			}
		}

		g.mu.Lock()
		pass := up.Err() == nil && res.breaks == breaks && !res.reveals(sel, list.Items)
		if meta := list.Metadata; pass && meta.ResourceVersion != 0 {
			res.resumes.synced(meta.ResourceVersion)
			if meta.Continue == "" {
				res.resumes.list(resumePoint{sel, meta.ResourceVersion})
			}
		}
		g.mu.Unlock()
		if pass {
			answer.send(w)
			return nil
		}
		select {
		case <-lifted:
		case <-r.Context().Done():
		}
	}
	return errDown
}

// reveals reports whether an answer would tell the client about a held object,
// by its presence or by its absence.
func (res *gatedResource) reveals(sel selection, items []identity) bool {
	if sel.scope.name != "" {
		return res.holds(sel.scope.String())
	}
	if res.all {
		return true
	}
	for _, selections := range res.withheld {
		if selections.Has(sel) {
			return true
		}
	}
	return slices.ContainsFunc(items, func(item identity) bool { return res.holds(item.name()) })
}
