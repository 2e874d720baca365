package gateway

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// match is an HTTPRouteMatch with its defaults.
type match struct {
	exact        bool
	path, method string
	// headers and query have each name once.
	headers, query map[string]string
}

// unsupportedMatch is empty if the proxy can tell which requests the rule is for.
func unsupportedMatch(rule gatewayv1.HTTPRouteRule) string {
	for _, m := range rule.Matches {
		path := ptr.Deref(ptr.Deref(m.Path, gatewayv1.HTTPPathMatch{}).Type, gatewayv1.PathMatchPathPrefix)
		if path != gatewayv1.PathMatchExact && path != gatewayv1.PathMatchPathPrefix ||
			slices.ContainsFunc(m.Headers, func(h gatewayv1.HTTPHeaderMatch) bool { return h.Type != nil && *h.Type != gatewayv1.HeaderMatchExact }) ||
			slices.ContainsFunc(m.QueryParams, func(q gatewayv1.HTTPQueryParamMatch) bool {
				return q.Type != nil && *q.Type != gatewayv1.QueryParamMatchExact
			}) {
			return "only exact and prefix matches are supported"
		}
	}
	return ""
}

func matchesOf(rule gatewayv1.HTTPRouteRule) (matches []match) {
	specs := rule.Matches
	if len(specs) == 0 {
		specs = make([]gatewayv1.HTTPRouteMatch, 1)
	}
	for _, spec := range specs {
		path := ptr.Deref(spec.Path, gatewayv1.HTTPPathMatch{})
		m := match{
			exact: ptr.Deref(path.Type, "") == gatewayv1.PathMatchExact, path: ptr.Deref(path.Value, "/"), method: string(ptr.Deref(spec.Method, "")),
			headers: map[string]string{}, query: map[string]string{},
		}
		m.path = normalPath(m.path)
		if !m.exact {
			m.path = strings.TrimSuffix(m.path, "/")
		}
		// Of several conditions on one name, the first counts.
		for _, h := range slices.Backward(spec.Headers) {
			m.headers[http.CanonicalHeaderKey(string(h.Name))] = h.Value
		}
		for _, q := range slices.Backward(spec.QueryParams) {
			m.query[string(q.Name)] = q.Value
		}
		matches = append(matches, m)
	}
	return matches
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// compare puts the match that takes precedence first.
func (m match) compare(o match) int {
	return cmp.Or(trueFirst(m.exact, o.exact), cmp.Compare(len(o.path), len(m.path)), trueFirst(m.method != "", o.method != ""),
		cmp.Compare(len(o.headers), len(m.headers)), cmp.Compare(len(o.query), len(m.query)))
}

// normalPath gives one spelling to each segment of an escaped path. An escaped slash stays within its segment.
func normalPath(escaped string) string {
	segments := strings.Split(escaped, "/")
	for i, segment := range segments {
		if plain, err := url.PathUnescape(segment); err == nil {
			segments[i] = url.PathEscape(plain)
		}
	}
	return strings.Join(segments, "/")
}

func (m match) accepts(r *http.Request) bool {
	rest, prefixed := strings.CutPrefix(cmp.Or(normalPath(r.URL.EscapedPath()), "/"), m.path)
	if !prefixed || rest != "" && (m.exact || rest[0] != '/') || m.method != "" && m.method != r.Method {
		return false
	}
	for name, value := range m.headers {
		if strings.Join(r.Header.Values(name), ",") != value && (name != "Host" || r.Host != value) {
			return false
		}
	}
	for name, value := range m.query {
		if r.URL.Query().Get(name) != value {
			return false
		}
	}
	return true
}
