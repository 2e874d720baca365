package members

import (
	"net/netip"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/throughline/throughline/controlplane/reconcile"
)

// Group is the API group of NetworkService.
const Group = "networking.throughline.test"

// Services is the resource of NetworkServices.
var Services = reconcile.Resource{
	GroupVersionResource: schema.GroupVersionResource{Group: Group, Version: "v1alpha1", Resource: "networkservices"}, Kind: "NetworkService",
}

// NetworkService is a set of servers in several locations. deploy/crds has its schema.
type NetworkService struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec   `json:"spec"`
	Status            Status `json:"status"`
}

// Spec is what a NetworkService asks for.
type Spec struct {
	Ports   []Port   `json:"ports"`
	Members []Member `json:"members,omitempty"`
}

// Port is one on which every member listens.
type Port struct {
	Name        string `json:"name"`
	Port        int32  `json:"port"`
	AppProtocol string `json:"appProtocol,omitempty"`
}

// wantsTLS reports whether the port asks for what no proxy here does.
func (p Port) wantsTLS() bool { return p.AppProtocol == "https" }

// Member is one server.
type Member struct {
	Name     string `json:"name"`
	IPv4     string `json:"ipv4,omitempty"`
	IPv6     string `json:"ipv6,omitempty"`
	Location string `json:"location,omitempty"`
	// Ready is true if absent.
	Ready *bool `json:"ready,omitempty"`
}

// address is invalid if the member has none in the family that a slice may list.
func (m Member) address(family discoveryv1.AddressType) netip.Addr {
	text, ipv4 := m.IPv6, family == discoveryv1.AddressTypeIPv4
	if ipv4 {
		text = m.IPv4
	}
	addr, err := netip.ParseAddr(text)
	if err != nil || addr.Is4() != ipv4 || addr.Is4In6() || addr.Zone() != "" || !addr.IsGlobalUnicast() {
		return netip.Addr{}
	}
	return addr
}

// Status is what the controller has done.
type Status struct {
	Family     discoveryv1.AddressType `json:"family,omitempty"`
	Endpoints  int32                   `json:"endpoints"`
	Shards     int32                   `json:"shards"`
	Conditions []metav1.Condition      `json:"conditions,omitempty"`
}

// The condition, and its reasons from the gravest on.
const (
	programmed = "Programmed"

	reasonConflict      = "Conflict"
	reasonTLS           = "BackendTLSUnsupported"
	reasonUnaddressable = "MembersUnaddressable"
)
