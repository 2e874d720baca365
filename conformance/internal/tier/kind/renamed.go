package kind

import (
	"cmp"
	"context"
	"slices"

	"github.com/throughline/throughline/controlplane/cloudapi"
)

// renamer stands between a controller, which knows nodes by their real names, and a cloud, which has the timeline's.
type renamer struct {
	cloudapi.API
	inward, outward names
}

type names map[string]string

// renamed takes the timeline's name for each real one.
func renamed(cloud cloudapi.API, inward names) cloudapi.API {
	r := renamer{cloud, inward, names{}}
	for real, name := range inward {
		r.outward[name] = real
	}
	return r
}

func (n names) rename(endpoints []cloudapi.Endpoint) []cloudapi.Endpoint {
	endpoints = slices.Clone(endpoints)
	for i, e := range endpoints {
		endpoints[i].Node = cmp.Or(n[e.Node], e.Node)
	}
	return endpoints
}

func (r renamer) Describe(ctx context.Context, name string) (cloudapi.Balancer, error) {
	b, err := r.API.Describe(ctx, name)
	b.Groups, b.Pending = slices.Clone(b.Groups), slices.Clone(b.Pending)
	for i, g := range b.Groups {
		b.Groups[i].Endpoints = r.outward.rename(g.Endpoints)
	}
	for i, op := range b.Pending {
		b.Pending[i].Endpoints = r.outward.rename(op.Endpoints)
	}
	return b, err
}

func (r renamer) Submit(ctx context.Context, w cloudapi.Write) (cloudapi.Operation, error) {
	w.Endpoints = r.inward.rename(w.Endpoints)
	op, err := r.API.Submit(ctx, w)
	op.Endpoints = r.outward.rename(op.Endpoints)
	return op, err
}

func (r renamer) Operation(ctx context.Context, id uint64) (cloudapi.Operation, error) {
	op, err := r.API.Operation(ctx, id)
	op.Endpoints = r.outward.rename(op.Endpoints)
	return op, err
}
