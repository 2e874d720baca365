package realapi

import (
	"cmp"
	"context"
	"encoding/json"

	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
)

// storeUnvalidated writes a NetworkPolicy straight to etcd, where a server that validated less might have left it.
func (c *Client) storeUnvalidated(object []byte) (json.RawMessage, error) {
	var policy networkingv1.NetworkPolicy
	if err := json.Unmarshal(object, &policy); err != nil {
		return nil, err
	}
	policy.Namespace = cmp.Or(policy.Namespace, metav1.NamespaceDefault)
	policies, err := c.objects.Of(policy.APIVersion, policy.Kind, policy.Namespace)
	if err != nil {
		return nil, err
	}
	policy.UID, policy.CreationTimestamp, policy.Generation = uuid.NewUUID(), metav1.Now(), 1
	if old, err := policies.Get(context.Background(), policy.Name, metav1.GetOptions{}); err == nil {
		policy.UID, policy.CreationTimestamp, policy.Generation = old.GetUID(), old.GetCreationTimestamp(), old.GetGeneration()+1
	} else if !apierrors.IsNotFound(err) {
		return nil, err
	}
	value, err := json.Marshal(&policy)
	if err != nil {
		return nil, err
	}
	if _, err := c.journal.etcd.set([]byte("/registry/networkpolicies/"+policy.Namespace+"/"+policy.Name), value); err != nil {
		return nil, err
	}
	stored, err := policies.Get(context.Background(), policy.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return stored.MarshalJSON()
}
