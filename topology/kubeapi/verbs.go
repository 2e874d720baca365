package kubeapi

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// serveWrite serves every verb that changes the store.
func (s *Server) serveWrite(r *request) (code int, answer []byte, err error) {
	program, _, _ := strings.Cut(r.http.UserAgent(), "/")
	w := write{kind: r.kind, key: r.key, manager: cmp.Or(r.query.Get("fieldManager"), program)}
	if r.subresource != "" {
		w.part = partStatus
	}
	if w.dryRun, err = parseDryRun(r.query["dryRun"]); err != nil {
		return 0, nil, err
	}
	if r.mediaType == string(types.ApplyYAMLPatchType) && r.kind.goType != nil {
		builtinSchemas() // build them before taking the lock
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	code = http.StatusOK
	switch method, named := r.http.Method, r.name != ""; {
	case s.kindAt(r.GroupVersionResource) == nil:
		err = noSuch("resource")
	case r.watch, r.kind.namespaced && r.namespace == "":
		err = errMethod
	case method == http.MethodPost && !named:
		code = http.StatusCreated
		answer, err = s.serveCreate(r, w)
	case method == http.MethodPut && named:
		answer, err = s.serveUpdate(r, w)
	case method == http.MethodPatch && named:
		if !s.exists(w) {
			code = http.StatusCreated
		}
		answer, err = s.servePatch(r, w)
	case method == http.MethodDelete && r.subresource == "":
		answer, err = s.serveDelete(r, w)
		return code, answer, err
	default:
		err = errMethod
	}
	if err != nil {
		return 0, nil, err
	}
	return code, r.present(answer), nil
}

func parseDryRun(values []string) (bool, error) {
	for _, value := range values {
		if value != metav1.DryRunAll {
			return false, apierrors.NewBadRequest(fmt.Sprintf("dryRun must be %q, got %q", metav1.DryRunAll, value))
		}
	}
	return len(values) > 0, nil
}

func (r *request) decode(data []byte) (object, error) {
	return r.kind.decode(data, r.query.Get("fieldValidation") == metav1.FieldValidationStrict)
}

func (r *request) bodyObject() (object, error) {
	var into runtime.Object
	if r.kind.goType != nil {
		into = r.kind.empty()
	}
	data, err := r.bodyJSON(into)
	if err != nil {
		return nil, err
	}
	return r.decode(data)
}

func (s *Server) serveCreate(r *request, w write) ([]byte, error) {
	obj, err := r.bodyObject()
	if err != nil {
		return nil, err
	}
	w.name = obj.GetName()
	if s.exists(w) {
		return nil, apierrors.NewAlreadyExists(r.kind.groupResource(), w.name)
	}
	return s.put(w, obj)
}

func (s *Server) serveUpdate(r *request, w write) ([]byte, error) {
	obj, err := r.bodyObject()
	if err != nil {
		return nil, err
	}
	if !s.exists(w) {
		return nil, w.notFound()
	}
	if r.kind.goType == nil && obj.GetResourceVersion() == "" {
		missing := field.Invalid(field.NewPath("metadata", "resourceVersion"), 0, "must be specified for an update")
		return nil, apierrors.NewInvalid(r.kind.GroupKind(), w.name, field.ErrorList{missing})
	}
	return s.put(w, obj)
}

func (s *Server) servePatch(r *request, w write) ([]byte, error) {
	patchType := types.PatchType(r.mediaType)
	w.applied = patchType == types.ApplyYAMLPatchType
	live, err := s.load(w)
	if err != nil {
		return nil, err
	}
	var patched []byte
	switch {
	case live == nil && (!w.applied || w.part == partStatus):
		err = w.notFound()
	case !w.applied:
		patched, err = patchJSON(r.kind, patchType, mustJSON(live), r.body)
	case r.query.Get("fieldManager") == "":
		err = failure(http.StatusUnprocessableEntity, metav1.StatusReasonInvalid, "fieldManager is required for an apply patch")
	default:
		patched, err = mergeApplied(w, live, r.body, flag(r.query, "force"))
	}
	if err != nil {
		return nil, err
	}
	obj, err := r.decode(patched)
	if err != nil {
		return nil, err
	}
	if w.applied && obj.GetName() == "" {
		obj.SetName(w.name)
	}
	return s.put(w, obj)
}

func (s *Server) serveDelete(r *request, w write) ([]byte, error) {
	var opts metav1.DeleteOptions
	if len(r.body) > 0 {
		data, err := r.bodyJSON(&metav1.DeleteOptions{})
		if err != nil {
			return nil, err
		}
		if err := kjson.Unmarshal(data, &opts); err != nil {
			return nil, apierrors.NewBadRequest("cannot read the body as DeleteOptions: " + err.Error())
		}
	}
	dryRun, err := parseDryRun(opts.DryRun)
	if err != nil {
		return nil, err
	}
	w.dryRun = w.dryRun || dryRun
	if r.name != "" {
		last, err := s.remove(w, opts.Preconditions)
		if err != nil {
			return nil, err
		}
		return r.present(last), nil
	}

	sel, err := parseSelector(r.kind, r.key, r.query)
	if err != nil {
		return nil, err
	}
	var removed [][]byte
	for _, record := range sel.pick(slices.Collect(maps.Values(r.objects.records))) {
		w.key = record.key
		last, err := s.remove(w, opts.Preconditions)
		if err != nil {
			return nil, err
		}
		removed = append(removed, last)
	}
	return r.presentList(metav1.ListMeta{ResourceVersion: formatVersion(s.version)}, removed), nil
}
