package kubeapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"
)

// maxBody is the limit that kube-apiserver puts on a request body.
const maxBody = 3 << 20

// unservable is an error that is due to a limit of this server, or may be. It
// is recorded for Unserved.
type unservable struct{ *apierrors.StatusError }

func noSuch(what string) error {
	return unservable{failure(http.StatusNotFound, metav1.StatusReasonNotFound, "no such "+what)}
}

func unsupportedMedia(media string) error {
	return unservable{failure(http.StatusUnsupportedMediaType, metav1.StatusReasonUnsupportedMediaType,
		fmt.Sprintf("unsupported media type %q", media))}
}

var errMethod = unservable{failure(http.StatusMethodNotAllowed, metav1.StatusReasonMethodNotAllowed, "method not allowed")}

// request is a request for a served resource.
type request struct {
	http *http.Request
	route
	kind      *kind
	objects   *collection // guarded by Server.mu
	query     url.Values
	view      view
	body      []byte
	mediaType string
	// protobuf means that a list or a watch is answered in that encoding.
	protobuf bool
}

// ServeHTTP serves the Kubernetes API, without authentication.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := s.serve(w, r)
	if err == nil {
		s.NoteFound(r)
		return
	}
	if errors.As(err, new(unservable)) {
		s.Note(r, err.Error())
	} else if apierrors.IsNotFound(err) && r.Method == http.MethodGet {
		s.NoteMissing(r)
	}
	respondError(w, err)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) error {
	if r.Header.Get("Upgrade") != "" {
		return unservable{apierrors.NewBadRequest("connection upgrades are not supported")}
	}
	rt, ok := parseRoute(r.URL)
	if !ok {
		return s.serveDiscovery(w, r)
	}
	req, err := s.resolve(w, r, rt)
	if err != nil {
		return err
	}

	code, media := http.StatusOK, runtime.ContentTypeJSON
	var answer []byte
	switch named := req.name != ""; {
	case r.Method == http.MethodGet && req.watch:
		return s.serveWatch(w, req)
	case r.Method == http.MethodGet && named:
		answer, err = s.get(req)
	case r.Method == http.MethodGet:
		answer, err = s.list(req)
		if req.protobuf {
			media = runtime.ContentTypeProtobuf
		}
	default:
		code, answer, err = s.serveWrite(req)
	}
	if err == nil {
		respondAs(w, media, code, answer)
	}
	return err
}

func (s *Server) resolve(w http.ResponseWriter, r *http.Request, rt route) (*request, error) {
	req := &request{http: r, route: rt, query: r.URL.Query()}
	s.mu.Lock()
	if req.kind = s.kindAt(rt.GroupVersionResource); req.kind != nil {
		req.objects = s.collection(req.kind.GroupKind())
	}
	s.mu.Unlock()
	switch k := req.kind; {
	case k == nil, !k.namespaced && rt.namespace != "", k.namespaced && rt.namespace == "" && rt.name != "":
		return nil, noSuch("resource")
	case rt.subresource != "" && (rt.subresource != "status" || !k.hasStatus):
		return nil, noSuch("subresource")
	}
	var err error
	if req.view, err = acceptedView(r); err != nil {
		return nil, err
	}
	req.protobuf = req.kind.goType != nil && req.view == viewWhole && prefersProtobuf(r.Header.Get("Accept"))
	if r.Body != nil {
		req.body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	}
	if errors.As(err, new(*http.MaxBytesError)) {
		return nil, apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("limit is %d", maxBody))
	} else if err != nil {
		return nil, apierrors.NewBadRequest("read the body: " + err.Error())
	}
	req.mediaType = cmp.Or(r.Header.Get("Content-Type"), runtime.ContentTypeJSON)
	if media, _, err := mime.ParseMediaType(req.mediaType); err == nil {
		req.mediaType = media
	}
	return req, nil
}

func acceptedView(r *http.Request) (view, error) {
	accept := r.Header.Get("Accept")
	v, ok := negotiate(accept)
	if !ok {
		return v, unservable{failure(http.StatusNotAcceptable, metav1.StatusReasonNotAcceptable,
			fmt.Sprintf("answers are JSON objects, which %q does not accept", accept))}
	}
	return v, nil
}

// bodyJSON returns the body as JSON. Protobuf is read only if into is not nil.
func (r *request) bodyJSON(into runtime.Object) (data []byte, err error) {
	switch {
	case r.mediaType == runtime.ContentTypeJSON:
		return r.body, nil
	case r.mediaType == runtime.ContentTypeYAML:
		data, err = yaml.YAMLToJSON(r.body)
	case r.mediaType == runtime.ContentTypeProtobuf && into != nil:
		decoded, gvk, decodeErr := protobuf.NewSerializer(scheme.Scheme, scheme.Scheme).Decode(r.body, nil, into)
		if err = decodeErr; err == nil {
			decoded.GetObjectKind().SetGroupVersionKind(*gvk)
			data, err = json.Marshal(decoded)
		}
	default:
		return nil, unsupportedMedia(r.mediaType)
	}
	if err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("cannot read the body as %s: %v", r.mediaType, err))
	}
	return data, nil
}

// present puts an object in the form that the client asked for.
func (r *request) present(object []byte) []byte {
	if r.view == viewWhole {
		return object
	}
	return editJSON(object, func(fields map[string]json.RawMessage) {
		metadata := fields["metadata"]
		clear(fields)
		fields["apiVersion"] = mustJSON(metav1.SchemeGroupVersion.String())
		fields["kind"] = mustJSON("PartialObjectMetadata")
		fields["metadata"] = metadata
	})
}

// presentList wraps objects of the requested version in a list.
func (r *request) presentList(meta metav1.ListMeta, objects [][]byte) []byte {
	apiVersion, kindName := r.kind.apiVersion(), r.kind.Kind
	if r.view == viewMetadata {
		apiVersion, kindName = metav1.SchemeGroupVersion.String(), "PartialObjectMetadata"
	}
	list := fmt.Appendf(nil, `{"kind":%s,"apiVersion":%s,"metadata":%s,"items":[`,
		mustJSON(kindName+"List"), mustJSON(apiVersion), mustJSON(meta))
	for i, object := range objects {
		if i > 0 {
			list = append(list, ',')
		}
		list = append(list, r.present(object)...)
	}
	return append(list, "]}"...)
}
