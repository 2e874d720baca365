package kind

import (
	"encoding/json"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOnlyTheNodeWhoseTurnItIsLosesItsPod(t *testing.T) {
	target := workload{"DaemonSet", "kube-system", "proxy"}
	p := &rolloutWebhook{target: target, gated: []workload{target}}
	p.give("a")
	ask := func(operation admissionv1.Operation, user, owner, node string, gates ...corev1.PodSchedulingGate) *admissionv1.AdmissionResponse {
		body, err := json.Marshal(corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{Kind: "DaemonSet", Name: owner, Controller: new(true)}}},
			Spec:       corev1.PodSpec{NodeName: node, SchedulingGates: gates},
		})
		if err != nil {
			t.Fatal(err)
		}
		request := &admissionv1.AdmissionRequest{Operation: operation, Namespace: "kube-system"}
		request.Object.Raw, request.OldObject.Raw, request.UserInfo.Username = body, body, user
		return p.admit(request)
	}
	for what, c := range map[string]struct {
		answer *admissionv1.AdmissionResponse
		want   bool
	}{
		"on its turn":              {ask(admissionv1.Delete, daemonSetController, "proxy", "a"), true},
		"before its turn":          {ask(admissionv1.Delete, daemonSetController, "proxy", "b"), false},
		"by the tier":              {ask(admissionv1.Delete, "admin", "proxy", "b"), true},
		"of another DaemonSet":     {ask(admissionv1.Delete, daemonSetController, "other", "b"), true},
		"that has not yet started": {ask(admissionv1.Delete, daemonSetController, "proxy", "", corev1.PodSchedulingGate{Name: turnGate}), true},
	} {
		if c.answer.Allowed != c.want {
			t.Errorf("deleting a pod %s: allowed is %v", what, c.answer.Allowed)
		}
	}
	if patch := ask(admissionv1.Create, daemonSetController, "proxy", "", corev1.PodSchedulingGate{Name: "own"}).Patch; !strings.Contains(string(patch), `[{"name":"own"},{"name":"`+turnGate) {
		t.Errorf("a new pod of the target gets %s", patch)
	}
	if patch := ask(admissionv1.Create, daemonSetController, "other", "").Patch; patch != nil {
		t.Errorf("a new pod of another DaemonSet gets %s", patch)
	}
}
