package kubeapi

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	goruntime "runtime"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"
)

// serveDiscovery serves every path that names no resource.
func (s *Server) serveDiscovery(w http.ResponseWriter, r *http.Request) error {
	path := strings.Trim(r.URL.Path, "/")
	isHealth := path == "healthz" || path == "readyz" || path == "livez"
	document := s.document(path)
	switch {
	case document == nil && !isHealth:
		return noSuch("path")
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		return errMethod
	case isHealth:
		_, _ = io.WriteString(w, "ok") // a client that has left needs no answer
		return nil
	}
	if _, err := acceptedView(r); err != nil {
		return err
	}
	respond(w, http.StatusOK, mustJSON(document))
	return nil
}

// document returns the version or discovery document at a path, or nil.
func (s *Server) document(path string) any {
	root, rest, _ := strings.Cut(path, "/")
	switch {
	case path == "version":
		return version.Info{
			Major: "1", Minor: strconv.Itoa(servedMinor), GitVersion: fmt.Sprintf("v1.%d.0+throughline", servedMinor),
			GoVersion: goruntime.Version(), Compiler: goruntime.Compiler, Platform: goruntime.GOOS + "/" + goruntime.GOARCH,
		}
	case path == "api":
		return metav1.APIVersions{TypeMeta: metav1.TypeMeta{Kind: "APIVersions"}, Versions: []string{"v1"}}
	case path == "apis":
		return metav1.APIGroupList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIGroupList"}, Groups: s.groups()}
	case path == "api/v1", root == "apis" && strings.Contains(rest, "/"):
		if list := s.resources(rest); len(list.APIResources) > 0 {
			return list
		}
	case root == "apis":
		for _, group := range s.groups() {
			if group.Name == rest {
				group.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "APIGroup"}
				return group
			}
		}
	}
	return nil
}

// servedKinds is ordered by group, then most stable version, then name.
func (s *Server) servedKinds() []*kind {
	s.mu.RLock()
	kinds := slices.AppendSeq(slices.Collect(maps.Values(builtinKinds())), maps.Values(s.custom))
	s.mu.RUnlock()
	slices.SortFunc(kinds, func(a, b *kind) int {
		if a.Group != b.Group {
			return cmp.Compare(a.Group, b.Group)
		}
		return cmp.Or(version.CompareKubeAwareVersionStrings(b.Version, a.Version), cmp.Compare(a.plural, b.plural))
	})
	return kinds
}

func (s *Server) groups() []metav1.APIGroup {
	var groups []metav1.APIGroup
	for _, k := range s.servedKinds() {
		if k.Group == "" {
			continue
		}
		v := metav1.GroupVersionForDiscovery{GroupVersion: k.apiVersion(), Version: k.Version}
		if len(groups) == 0 || groups[len(groups)-1].Name != k.Group {
			groups = append(groups, metav1.APIGroup{Name: k.Group, PreferredVersion: v})
		}
		if group := &groups[len(groups)-1]; !slices.Contains(group.Versions, v) {
			group.Versions = append(group.Versions, v)
		}
	}
	return groups
}

func (s *Server) resources(apiVersion string) metav1.APIResourceList {
	list := metav1.APIResourceList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}, GroupVersion: apiVersion}
	for _, k := range s.servedKinds() {
		if k.apiVersion() != apiVersion {
			continue
		}
		list.APIResources = append(list.APIResources, metav1.APIResource{
			Name: k.plural, SingularName: strings.ToLower(k.Kind), ShortNames: k.shortNames, Namespaced: k.namespaced, Kind: k.Kind,
			Verbs: metav1.Verbs{"create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"},
		})
		if k.hasStatus {
			list.APIResources = append(list.APIResources, metav1.APIResource{
				Name: k.plural + "/status", Namespaced: k.namespaced, Kind: k.Kind, Verbs: metav1.Verbs{"get", "patch", "update"},
			})
		}
	}
	return list
}
