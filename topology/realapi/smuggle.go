package realapi

import (
	"cmp"
	"encoding/json"
	"net/http"

	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
)

// smugglePolicy writes a NetworkPolicy straight to etcd, where a server that validated less might have left it.
func (c *Client) smugglePolicy(object []byte) (stored json.RawMessage, err error) {
	var policy, old networkingv1.NetworkPolicy
	if err := json.Unmarshal(object, &policy); err != nil {
		return nil, err
	}
	policy.Namespace = cmp.Or(policy.Namespace, metav1.NamespaceDefault)
	path := "/apis/networking.k8s.io/v1/namespaces/" + policy.Namespace + "/networkpolicies/" + policy.Name
	if err := c.kube.Call(http.MethodGet, path, nil, &old); apierrors.IsNotFound(err) {
		old.UID, old.CreationTimestamp = uuid.NewUUID(), metav1.Now()
	} else if err != nil {
		return nil, err
	}
	policy.UID, policy.CreationTimestamp, policy.Generation = old.UID, old.CreationTimestamp, old.Generation+1
	value, err := json.Marshal(&policy)
	if err == nil {
		_, err = c.journal.etcd.set([]byte("/registry/networkpolicies/"+policy.Namespace+"/"+policy.Name), value)
	}
	if err == nil {
		err = c.kube.Call(http.MethodGet, path, nil, &stored)
	}
	return stored, err
}
