package gateway

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// echo stands in for the network. Its answer says what a backend would have got.
type echo struct{}

func (echo) RoundTrip(r *http.Request) (*http.Response, error) {
	switch r.URL.Path {
	case "/refuses":
		return nil, errors.New("connection refused")
	case "/hangs":
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	seen := fmt.Sprintf("%s %s%s %v for %s", r.URL.Host, r.Host, r.URL.RequestURI(), r.Header["Tag"], r.Header.Get("X-Forwarded-For"))
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Secret": {"1"}}, Body: io.NopCloser(strings.NewReader(seen))}, nil
}

func TestWhatTheProxyDoesWithARequest(t *testing.T) {
	const old = "matches: [{path: {value: /old}}], "
	filter := func(kind, body string) string {
		return fmt.Sprintf("{%sfilters: [{type: %s, %s%s: %s}], %s}", old, kind, strings.ToLower(kind[:1]), kind[1:], body, toApp)
	}
	rewrite := func(path string) string {
		return "{" + old + "filters: [{type: URLRewrite, urlRewrite: {hostname: new.test, path: " + path + "}}], " + toApp + "}"
	}
	for name, test := range map[string]struct{ rules, target, want string }{
		"forwards as it came":  {"{" + toApp + "}", "/a%2Fb?c=d", "200 1 198.19.1.2:8080 shop.test:8080/a%2Fb?c=d [own] for 192.0.2.1"},
		"adds a header":        {filter("RequestHeaderModifier", "{add: [{name: tag, value: more}]}"), "/old", "200 1 198.19.1.2:8080 shop.test:8080/old [own more] for 192.0.2.1"},
		"removes a header":     {filter("ResponseHeaderModifier", "{remove: [secret]}"), "/old", "200  198.19.1.2:8080 shop.test:8080/old [own] for 192.0.2.1"},
		"replaces a prefix":    {rewrite("{replacePrefixMatch: /new/}"), "/old/a%2Fb", "200 1 198.19.1.2:8080 new.test/new/a%2Fb [own] for 192.0.2.1"},
		"strips a prefix":      {rewrite("{replacePrefixMatch: /}"), "/old", "200 1 198.19.1.2:8080 new.test/ [own] for 192.0.2.1"},
		"redirects":            {filter("RequestRedirect", "{hostname: new.test}"), "/old?a=b", "302  http://new.test:8080/old?a=b"},
		"redirects to https":   {filter("RequestRedirect", "{scheme: https, statusCode: 301, path: {replaceFullPath: /new}}"), "/old/x", "301  https://shop.test/new"},
		"skips no filter":      {filter("ExtensionRef", "{group: example.test, kind: Login, name: a}") + ", {" + toApp + "}", "/old", "500  Internal Server Error"},
		"refuses dot segments": {"{" + old + toApp + "}", "/old/%2e%2e/admin", "400  Bad Request"},
		"wants its method":     {"{matches: [{method: PUT}], " + toApp + "}", "/", "404  Not Found"},
		"meets a refusal":      {"{" + toApp + "}", "/refuses", "502  Bad Gateway"},
		"gives up":             {"{timeouts: {request: 1ms}, " + toApp + "}", "/hangs", "504  Gateway Timeout"},
	} {
		x, sockets := NewProxy(testOptions, slog.New(slog.DiscardHandler)), &busyPorts{}
		x.Planner.options.Sockets, x.transport = sockets, &http.Transport{}
		x.transport.RegisterProtocol("http", echo{})
		c := newCluster(t, x.Planner)
		c.Apply(routeTo("HTTPRoute", test.rules))
		c.Settle()
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "http://shop.test:8080"+test.target, nil)
		r.Header.Set("Tag", "own")
		x.serve(sockets.open[0], w, r)
		if got := strings.TrimSpace(fmt.Sprintf("%d %s %s%s", w.Code, w.Header().Get("Secret"), w.Header().Get("Location"), w.Body)); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
