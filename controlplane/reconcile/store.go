package reconcile

import (
	"maps"
	"slices"

	"k8s.io/client-go/tools/cache"
)

// queuedStore hands what a reflector gives it to a controller's store, in the loop's goroutine.
type queuedStore struct {
	loop  *Loop
	watch Watch
}

// Transformer implements cache.TransformingStore, so that objects wait in the controller's smaller form.
func (q queuedStore) Transformer() cache.TransformFunc {
	if store, ok := q.watch.Store.(cache.TransformingStore); ok {
		return store.Transformer()
	}
	return func(item any) (any, error) { return item, nil }
}

func (q queuedStore) post(items []any, apply func([]any) error) (err error) {
	transform := q.Transformer()
	for i := range items {
		if items[i], err = transform(items[i]); err != nil {
			return err
		}
	}
	q.loop.post(func() error { return apply(items) })
	return nil
}

func (q queuedStore) Add(item any) error { return q.Update(item) }
func (q queuedStore) Resync() error      { return nil }

func (q queuedStore) Update(item any) error {
	return q.post([]any{item}, func(items []any) error { return q.watch.Store.Update(items[0]) })
}

func (q queuedStore) Delete(item any) error {
	return q.post([]any{item}, func(items []any) error { return q.watch.Store.Delete(items[0]) })
}

func (q queuedStore) Replace(items []any, version string) error {
	return q.post(items, func(items []any) error {
		err := q.watch.Store.Replace(items, version)
		if err == nil {
			delete(q.loop.unlisted, q.watch.Resource)
		}
		return err
	})
}

// Handler returns a store that tells observe of each change, also of the deletions that only a later list shows.
func Handler(observe func(object any, deleted bool)) cache.ReflectorStore {
	return &handler{observe, map[string]any{}}
}

type handler struct {
	observe func(object any, deleted bool)
	objects map[string]any
}

func (h *handler) change(item any, deleted bool) error {
	key, err := cache.MetaNamespaceKeyFunc(item)
	if err != nil {
		return err
	}
	h.objects[key] = item
	if deleted {
		delete(h.objects, key)
	}
	h.observe(item, deleted)
	return nil
}

func (h *handler) Add(item any) error    { return h.change(item, false) }
func (h *handler) Update(item any) error { return h.change(item, false) }
func (h *handler) Delete(item any) error { return h.change(item, true) }
func (h *handler) Resync() error         { return nil }

func (h *handler) Replace(items []any, _ string) error {
	before := h.objects
	h.objects = map[string]any{}
	for _, item := range items {
		if err := h.Update(item); err != nil {
			return err
		}
	}
	for _, key := range slices.Sorted(maps.Keys(before)) {
		if h.objects[key] == nil {
			h.observe(before[key], true)
		}
	}
	return nil
}
