package cloudapi_test

import (
	"errors"
	"net/http/httptest"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"github.com/throughline/throughline/controlplane/cloudapi"
	"github.com/throughline/throughline/sim/cloud"
)

func TestValuesAndErrorsSurviveTheWire(t *testing.T) {
	c := cloud.New(cloud.Options{Now: func() time.Duration { return 0 }})
	server := httptest.NewServer(cloudapi.Handler(c))
	defer server.Close()
	api, err := cloudapi.Dial(server.URL + "/")
	if err != nil {
		t.Fatal(err)
	}
	ctx, group, addr := t.Context(), cloudapi.GroupID{Zone: "a", Name: "web"}, netip.MustParseAddr("2001:db8::1")
	create := cloudapi.Write{Verb: cloudapi.CreateGroup, Balancer: "web", Group: group}
	for _, w := range []cloudapi.Write{
		create,
		{Verb: cloudapi.PutFrontend, Balancer: "web", Frontend: &cloudapi.Frontend{Addresses: []netip.Addr{addr}, TCP: []uint16{80}, TCPDrain: time.Second}},
		{Verb: cloudapi.Attach, Balancer: "web", Group: group, Endpoints: []cloudapi.Endpoint{{Node: "n", IPv6: addr}}, Rebalance: true},
	} {
		c.Advance(0)
		started, err := api.Submit(ctx, w)
		if op, again := api.Operation(ctx, started.ID); err != nil || again != nil || !reflect.DeepEqual(op.Write, w) {
			t.Fatalf("%+v came back as %+v: %v, %v", w, op, err, again)
		}
	}
	if got, err := api.Describe(ctx, "web"); err != nil || !reflect.DeepEqual(got, c.Peek("web")) {
		t.Errorf("got %+v, want %+v: %v", got, c.Peek("web"), err)
	}
	if got, err := api.List(ctx); err != nil || len(got) != 1 {
		t.Errorf("the list is %v: %v", got, err)
	}

	expect := func(want error) func(cloudapi.Operation, error) {
		return func(_ cloudapi.Operation, err error) {
			t.Helper()
			if !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
	}
	expect(cloudapi.ErrNotFound)(api.Operation(ctx, 99))
	expect(cloudapi.ErrInvalid)(api.Submit(ctx, cloudapi.Write{}))
	c.Set(cloud.Conditions{MaxPending: 1})
	expect(cloudapi.ErrQuota)(api.Submit(ctx, create))
	c.Set(cloud.Conditions{Refuse: 1})
	expect(cloudapi.ErrUnavailable)(api.Submit(ctx, create))
}
