package kind

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/throughline/throughline/scenarios/timeline"
)

// webhookRef names the configuration of the rolloutWebhook.
var webhookRef = timeline.ObjectRef{APIVersion: "admissionregistration.k8s.io/v1", Kind: "MutatingWebhookConfiguration", Name: "rollout.throughline.test"}

// start returns once the API server asks the webhook.
func (p *rolloutWebhook) start(api *api, controlPlane *machine, proxy *apiProxy) error {
	address := fmt.Sprint("127.0.0.1:", admissionPort)
	var asked atomic.Bool
	// A path of its own tells this job's configuration from the last one's.
	path := "/" + strings.ToLower(rand.Text())
	err := controlPlane.serve(address, http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		p.ServeHTTP(rw, r)
		asked.CompareAndSwap(false, r.URL.Path == path)
	}), proxy.certificate)
	if err != nil {
		return err
	}
	err = api.apply(fields{
		"apiVersion": webhookRef.APIVersion, "kind": webhookRef.Kind, "metadata": fields{"name": webhookRef.Name},
		"webhooks": []fields{{
			"name": webhookRef.Name, "admissionReviewVersions": []string{"v1"}, "sideEffects": "None", "timeoutSeconds": 30,
			"clientConfig": fields{"url": "https://" + address + path, "caBundle": proxy.authority},
			"rules": []fields{
				{"apiGroups": []string{""}, "apiVersions": []string{"v1"}, "resources": []string{"pods"}, "operations": []string{"CREATE", "DELETE"}},
				{"apiGroups": []string{"apps"}, "apiVersions": []string{"v1"}, "resources": []string{"daemonsets"}, "operations": []string{"CREATE", "UPDATE"}},
			},
		}},
	})
	if err != nil {
		return err
	}
	trial := fields{"apiVersion": "v1", "kind": "Pod", "metadata": fields{"name": "trial"}, "spec": fields{"containers": []any{fields{"name": "trial", "image": podImage}}}}
	return api.await(func() error {
		_, err := api.do(podRef("", ""), func(ctx context.Context, pods dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
			return pods.Create(ctx, &unstructured.Unstructured{Object: trial}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		})
		if err != nil || !asked.Load() {
			return pending("waits for the API server to call the tier's webhook: %v", err)
		}
		return nil
	})
}
