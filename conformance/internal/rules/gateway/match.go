package gateway

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/throughline/throughline/conformance/internal/oracle"
)

// claim is one version of a route that would take a flow, with the rule that would.
type claim struct {
	route *gatewayv1.HTTPRoute
	refs  []gatewayv1.HTTPBackendRef
	// merits are the specification's criteria, in its order. More is better.
	merits []int
}

// beats settles which of two routes gets a flow that both would take.
func (c *claim) beats(o *claim) bool {
	return cmp.Or(slices.Compare(o.merits, c.merits), c.route.CreationTimestamp.Compare(o.route.CreationTimestamp.Time),
		cmp.Compare(c.route.Namespace+"/"+c.route.Name, o.route.Namespace+"/"+o.route.Name)) < 0
}

// claimOf is nil if the route has no rule for the request. Without a request, it stands for any connection.
func claimOf(route *gatewayv1.HTTPRoute, r *http.Request) (best *claim) {
	if r == nil {
		best = &claim{route: route}
		for _, rule := range route.Spec.Rules {
			best.refs = append(best.refs, rule.BackendRefs...)
		}
		return best
	}
	var host []int
	for _, hostname := range orDefault(route.Spec.Hostnames) {
		if merits := hostMerits(string(hostname)); hostWithin(requestedHost(r), string(hostname)) && slices.Compare(merits, host) > 0 {
			host = merits
		}
	}
	for _, rule := range orDefault(route.Spec.Rules) {
		for _, match := range orDefault(rule.Matches) {
			merits, matches := matchMerits(match, r)
			if merits = slices.Concat(host, merits); matches && host != nil && (best == nil || slices.Compare(merits, best.merits) > 0) {
				best = &claim{route, rule.BackendRefs, merits}
			}
		}
	}
	return best
}

// orDefault gives an empty list its one default element, which stands for everything.
func orDefault[T any](list []T) []T {
	if len(list) == 0 {
		return make([]T, 1)
	}
	return list
}

func requestedHost(r *http.Request) string {
	host := strings.ToLower(r.Host)
	if colon := strings.LastIndex(host, ":"); colon > strings.LastIndex(host, "]") {
		host = host[:colon]
	}
	return strings.TrimSuffix(host, ".")
}

// hostMerits are the characters of a hostname without a wildcard, and those of any.
func hostMerits(hostname string) []int {
	if strings.HasPrefix(hostname, "*") {
		return []int{0, len(hostname)}
	}
	return []int{len(hostname), len(hostname)}
}

func matchMerits(m gatewayv1.HTTPRouteMatch, r *http.Request) (merits []int, matches bool) {
	path := oracle.ValueOr(m.Path, gatewayv1.HTTPPathMatch{})
	value, exact, method := oracle.ValueOr(path.Value, "/"), 0, 0
	if oracle.ValueOr(path.Type, gatewayv1.PathMatchPathPrefix) == gatewayv1.PathMatchExact {
		exact, matches = 1, r.URL.EscapedPath() == value
	} else {
		value = strings.TrimSuffix(value, "/")
		matches = strings.HasPrefix(r.URL.EscapedPath()+"/", value+"/")
	}
	if m.Method != nil {
		method, matches = 1, matches && string(*m.Method) == r.Method
	}
	headers, params := map[string]bool{}, map[string]bool{}
	for _, h := range m.Headers {
		if name := strings.ToLower(string(h.Name)); !headers[name] {
			headers[name], matches = true, matches && (r.Header.Get(name) == h.Value || name == "host" && r.Host == h.Value)
		}
	}
	for _, q := range m.QueryParams {
		if name := string(q.Name); !params[name] {
			params[name], matches = true, matches && r.URL.Query().Get(name) == q.Value
		}
	}
	return []int{exact, len(value), method, len(headers), len(params)}, matches
}

func usesRegularExpression(m gatewayv1.HTTPRouteMatch) bool {
	const regular = "RegularExpression"
	return m.Path != nil && oracle.ValueOr(m.Path.Type, "") == regular ||
		slices.ContainsFunc(m.Headers, func(h gatewayv1.HTTPHeaderMatch) bool { return oracle.ValueOr(h.Type, "") == regular }) ||
		slices.ContainsFunc(m.QueryParams, func(q gatewayv1.HTTPQueryParamMatch) bool { return oracle.ValueOr(q.Type, "") == regular })
}

// winners takes each route's versions, in which nil makes no claim. It returns the claims that
// prevail in some mix of them, and whether in some mix there is none.
func winners(routes [][]*claim) (possible []*claim, none bool) {
	for i, own := range routes {
		for _, c := range own {
			prevails := c != nil
			for k, others := range routes {
				prevails = prevails && (k == i || slices.ContainsFunc(others, func(o *claim) bool { return o == nil || c.beats(o) }))
			}
			if prevails {
				possible = append(possible, c)
			}
		}
	}
	return possible, !slices.ContainsFunc(routes, func(own []*claim) bool { return !slices.Contains(own, nil) })
}
