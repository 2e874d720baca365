package intent

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/throughline/throughline/internal/shares"
)

func TestSlicesDivideAPortByTheirShares(t *testing.T) {
	slice := func(share, weight string, addresses ...string) *Slice {
		s := &discoveryv1.EndpointSlice{
			ObjectMeta:  metav1.ObjectMeta{Name: share, Annotations: map[string]string{shares.Name: share, shares.Weight: weight}},
			AddressType: discoveryv1.AddressTypeIPv4, Ports: []discoveryv1.EndpointPort{{Port: new(int32(8080))}},
		}
		for _, address := range addresses {
			s.Endpoints = append(s.Endpoints, discoveryv1.Endpoint{Addresses: []string{address}})
		}
		return ReadSlice("a", s)
	}
	service := &corev1.Service{Spec: corev1.ServiceSpec{ClusterIP: "198.18.64.1", Ports: []corev1.ServicePort{{Port: 80}}}}
	in := OfService(ReadService(service), []*Slice{
		slice("wide", "2", "198.19.1.1"), slice("wide", "2", "198.19.1.2"), slice("empty", "2"), slice("idle", "0", "198.19.1.3"), slice("odd", "-1", "198.19.1.4"),
	}, "")
	const want = "[{0.0.0.0:0 false} {0.0.0.0:0 false} {198.19.1.1:8080 false} {198.19.1.2:8080 false} {198.19.1.4:8080 false}]"
	if got := fmt.Sprint(in.Claims[0].Entry.Inside.Active); got != want {
		t.Errorf("the slots are %s, want %s", got, want)
	}
	if in.Ignored == nil || !strings.Contains(in.Ignored.Error(), `weight "-1" of the slice odd`) {
		t.Errorf("what is ignored is %v", in.Ignored)
	}
}
