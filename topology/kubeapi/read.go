package kubeapi

import (
	"encoding/base64"
	"encoding/json"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	listvalidation "k8s.io/apimachinery/pkg/apis/meta/internalversion/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func (s *Server) get(r *request) ([]byte, error) {
	version, err := parseVersion(r.query.Get("resourceVersion"))
	if err != nil {
		return nil, err
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	if err := s.checkReached(version); err != nil {
		return nil, err
	}
	record := r.objects.records[r.key]
	if record == nil {
		return nil, apierrors.NewNotFound(r.kind.groupResource(), r.name)
	}
	return r.present(record.as(r.kind)), nil
}

// listOptions are the checked options of a list or watch.
type listOptions struct {
	metav1.ListOptions
	selector
	version uint64 // 0 if none was asked for
}

func (r *request) listOptions() (opts listOptions, err error) {
	if err := metav1.Convert_url_Values_To_v1_ListOptions(&r.query, &opts.ListOptions, nil); err != nil {
		return opts, apierrors.NewBadRequest("invalid list options: " + err.Error())
	}
	errs := listvalidation.ValidateListOptions(&internalversion.ListOptions{
		Watch:                r.watch,
		ResourceVersion:      opts.ResourceVersion,
		ResourceVersionMatch: opts.ResourceVersionMatch,
		Continue:             opts.Continue,
		SendInitialEvents:    opts.SendInitialEvents,
		AllowWatchBookmarks:  opts.AllowWatchBookmarks,
	}, true)
	if len(errs) > 0 {
		return opts, apierrors.NewInvalid(schema.GroupKind{Group: metav1.GroupName, Kind: "ListOptions"}, "", errs)
	}
	if opts.version, err = parseVersion(opts.ResourceVersion); err != nil {
		return opts, err
	}
	opts.selector, err = parseSelector(r.kind, r.key, r.query)
	return opts, err
}

// continueToken names the snapshot of a paged list and the last object sent.
type continueToken struct {
	Version         uint64
	Namespace, Name string
}

func (s *Server) list(r *request) ([]byte, error) {
	opts, err := r.listOptions()
	if err != nil {
		return nil, err
	}
	from := continueToken{Version: opts.version}
	exact := opts.ResourceVersionMatch == metav1.ResourceVersionMatchExact ||
		opts.ResourceVersionMatch == "" && opts.Limit > 0 && opts.version != 0
	if opts.Continue != "" {
		if opts.version != 0 {
			return nil, apierrors.NewBadRequest("a resource version is not allowed together with continue")
		}
		data, err := base64.RawURLEncoding.DecodeString(opts.Continue)
		if err != nil || json.Unmarshal(data, &from) != nil || from.Version == 0 {
			return nil, apierrors.NewBadRequest("invalid continue token")
		}
		exact = true
	}
	records, version, err := s.snapshot(r.objects, from.Version, exact)
	if err != nil {
		return nil, err
	}
	records = opts.pick(slices.DeleteFunc(records, func(record *record) bool {
		return record.compare(key{from.Namespace, from.Name}) <= 0
	}))

	meta := metav1.ListMeta{ResourceVersion: formatVersion(version)}
	// As in the watch cache of kube-apiserver, a list at version "0" is not paged.
	if rest := int64(len(records)) - opts.Limit; opts.Limit > 0 && rest > 0 && (opts.ResourceVersion != "0" || exact) {
		records = records[:opts.Limit]
		last := records[len(records)-1]
		meta.Continue = base64.RawURLEncoding.EncodeToString(mustJSON(continueToken{version, last.namespace, last.name}))
		if opts.labels.Empty() && opts.fields.Empty() {
			meta.RemainingItemCount = &rest
		}
	}
	if r.protobuf {
		return r.kind.protobufList(meta, records), nil
	}
	objects := make([][]byte, len(records))
	for i, record := range records {
		objects[i] = record.as(r.kind)
	}
	return r.presentList(meta, objects), nil
}

// snapshot returns the objects at a version if exact, and otherwise at the
// newest version, which must not be older.
func (s *Server) snapshot(c *collection, version uint64, exact bool) ([]*record, uint64, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if err := s.checkReached(version); err != nil {
		return nil, 0, err
	}
	if !exact {
		version = s.version
	}
	records, err := c.at(version)
	return records, version, err
}
