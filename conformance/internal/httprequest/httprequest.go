// Package httprequest gives the tiers and the checks one reading of a flow's HTTP request.
package httprequest

import (
	"cmp"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"slices"

	"github.com/throughline/throughline/scenarios/timeline"
)

// Post returns a valid request as a server at the address reads it, without its body.
func Post(r *timeline.Request, to netip.AddrPort) *http.Request {
	post := &http.Request{Method: http.MethodPost, Host: cmp.Or(r.Host, to.String()), RequestURI: r.Path, Header: http.Header{}, URL: &url.URL{}}
	if parsed, err := url.ParseRequestURI(r.Path); err == nil {
		post.URL = parsed
	}
	for _, name := range slices.Sorted(maps.Keys(r.Headers)) {
		post.Header.Set(name, r.Headers[name])
	}
	return post
}
