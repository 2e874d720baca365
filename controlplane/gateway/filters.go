package gateway

import (
	"cmp"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// unsupportedAction is empty if the proxy can do all that the rule asks.
func unsupportedAction(rule gatewayv1.HTTPRouteRule) string {
	for _, f := range rule.Filters {
		switch {
		case f.Type == gatewayv1.HTTPRouteFilterRequestHeaderModifier && f.RequestHeaderModifier != nil:
		case f.Type == gatewayv1.HTTPRouteFilterResponseHeaderModifier && f.ResponseHeaderModifier != nil:
		case f.Type == gatewayv1.HTTPRouteFilterRequestRedirect && f.RequestRedirect != nil:
		case f.Type == gatewayv1.HTTPRouteFilterURLRewrite && f.URLRewrite != nil:
		default:
			return "the filter " + string(f.Type) + " is not supported"
		}
	}
	switch {
	case slices.ContainsFunc(rule.BackendRefs, func(ref gatewayv1.HTTPBackendRef) bool { return len(ref.Filters) > 0 }):
		return "filters on backends are not supported"
	case rule.Retry != nil || rule.SessionPersistence != nil:
		return "retries and session persistence are not supported"
	}
	return ""
}

// timeout is zero for none. The proxy makes one attempt, so the shorter of the two counts.
func (a *action) timeout() (shortest time.Duration) {
	limits := ptr.Deref(a.rule.Timeouts, gatewayv1.HTTPRouteTimeouts{})
	for _, limit := range []*gatewayv1.Duration{limits.Request, limits.BackendRequest} {
		if d, err := time.ParseDuration(string(ptr.Deref(limit, ""))); err == nil && d > 0 {
			shortest = min(cmp.Or(shortest, d), d)
		}
	}
	return shortest
}

func (a *action) redirect() *gatewayv1.HTTPRequestRedirectFilter {
	for _, f := range a.rule.Filters {
		if f.RequestRedirect != nil {
			return f.RequestRedirect
		}
	}
	return nil
}

func redirectStatus(f *gatewayv1.HTTPRequestRedirectFilter) int {
	if code := ptr.Deref(f.StatusCode, 0); code >= 300 && code < 400 {
		return code
	}
	return http.StatusFound
}

// location is where a redirect points.
func (e *entry) location(r *http.Request, listener gatewayv1.PortNumber) string {
	f, wellKnown := e.redirect(), map[string]gatewayv1.PortNumber{"http": 80, "https": 443}
	scheme := "http"
	if r.TLS != nil {
		scheme = "https"
	}
	to := url.URL{Scheme: ptr.Deref(f.Scheme, scheme), Path: r.URL.Path, RawPath: r.URL.RawPath, RawQuery: r.URL.RawQuery}
	port := ptr.Deref(f.Port, cmp.Or(wellKnown[ptr.Deref(f.Scheme, "")], listener))
	to.Host = net.JoinHostPort(cmp.Or(string(ptr.Deref(f.Hostname, "")), hostnameOf(r)), strconv.Itoa(int(port)))
	if port == wellKnown[to.Scheme] {
		to.Host = to.Host[:strings.LastIndex(to.Host, ":")]
	}
	e.rewritePath(&to, f.Path)
	return to.String()
}

func (e *entry) rewritePath(u *url.URL, m *gatewayv1.HTTPPathModifier) {
	switch {
	case m == nil:
	case m.ReplaceFullPath != nil:
		u.Path, u.RawPath = *m.ReplaceFullPath, ""
	case m.ReplacePrefixMatch != nil:
		prefix := url.URL{Path: strings.TrimSuffix(*m.ReplacePrefixMatch, "/")}
		// The request may spell the matched segments in another way. The others stay as they came.
		segments := strings.Split(u.EscapedPath(), "/")
		rest := segments[min(strings.Count(e.path, "/")+1, len(segments)):]
		u.RawPath = cmp.Or(strings.Join(append([]string{prefix.EscapedPath()}, rest...), "/"), "/")
		u.Path, _ = url.PathUnescape(u.RawPath) // both parts were escaped by the library
	}
}

func (e *entry) filterRequest(r *http.Request) {
	for _, f := range e.rule.Filters {
		modifyHeaders(r.Header, f.RequestHeaderModifier)
		if f.URLRewrite != nil {
			r.Host = cmp.Or(string(ptr.Deref(f.URLRewrite.Hostname, "")), r.Host)
			e.rewritePath(r.URL, f.URLRewrite.Path)
		}
	}
}

func (e *entry) filterResponse(h http.Header) {
	for _, f := range e.rule.Filters {
		modifyHeaders(h, f.ResponseHeaderModifier)
	}
}

func modifyHeaders(h http.Header, f *gatewayv1.HTTPHeaderFilter) {
	if f == nil {
		return
	}
	for _, header := range f.Set {
		h.Set(string(header.Name), header.Value)
	}
	for _, header := range f.Add {
		h.Add(string(header.Name), header.Value)
	}
	for _, name := range f.Remove {
		h.Del(name)
	}
}
