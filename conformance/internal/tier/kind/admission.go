package kind

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"sync"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/throughline/throughline/scenarios/timeline"
)

const (
	// turnGate is the scheduling gate at which a target's pod waits until the timeline starts it.
	turnGate = "throughline.test/turn"
	// daemonSetController is the account of Kubernetes' own.
	daemonSetController = "system:serviceaccount:kube-system:daemon-set-controller"
)

// workload names a DaemonSet or a Deployment.
type workload struct{ kind, namespace, name string }

func (l workload) ref() timeline.ObjectRef {
	return timeline.ObjectRef{APIVersion: "apps/v1", Kind: l.kind, Namespace: l.namespace, Name: l.name}
}

// owns accepts the workload's pods. Those of a Deployment belong to a ReplicaSet that is named after it.
func (l workload) owns(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	if owner == nil || pod.Namespace != l.namespace {
		return false
	}
	if l.kind == "Deployment" {
		return owner.Kind == "ReplicaSet" && owner.Name == l.name+"-"+pod.Labels["pod-template-hash"]
	}
	return owner.Kind == l.kind && owner.Name == l.name
}

// nodeOf is the node that a pod has, or that its DaemonSet made it for.
func nodeOf(pod *corev1.Pod) string {
	affinity := pod.Spec.Affinity
	if pod.Spec.NodeName != "" || affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return pod.Spec.NodeName
	}
	for _, term := range affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		for _, field := range term.MatchFields {
			if field.Key == metav1.ObjectNameField && len(field.Values) == 1 {
				return field.Values[0]
			}
		}
	}
	return ""
}

func waits(pod *corev1.Pod) bool {
	return slices.Contains(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: turnGate})
}

// rolloutWebhook is the admission webhook by which a timeline sets the pace of a rolling update. Kubernetes' controller
// replaces the pods, but deletes one only on a node whose turn it is, and no new pod runs before its start.
type rolloutWebhook struct {
	// target is a DaemonSet. Gated has it and the controllers.
	target workload
	gated  []workload

	mu   sync.Mutex
	turn string
}

func (p *rolloutWebhook) gates(pod *corev1.Pod) bool {
	return slices.ContainsFunc(p.gated, func(l workload) bool { return l.owns(pod) })
}

func (p *rolloutWebhook) give(node string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.turn = node
}

func (p *rolloutWebhook) hasTurn(node string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.turn == node
}

func (p *rolloutWebhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil || review.Request == nil {
		http.Error(w, "not an admission review", http.StatusBadRequest)
		return
	}
	review.Request, review.Response = nil, p.admit(review.Request)
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review) // the API server reports an answer that it did not get
}

func (p *rolloutWebhook) admit(request *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
	response := &admissionv1.AdmissionResponse{UID: request.UID, Allowed: true}
	set := func(path string, value any) {
		response.PatchType = new(admissionv1.PatchTypeJSONPatch)
		response.Patch, _ = json.Marshal([]map[string]any{{"op": "add", "path": path, "value": value}}) // plain values
	}
	if request.Kind.Kind == "DaemonSet" {
		// The timeline may take the nodes in any order, and any number at once.
		if (workload{"DaemonSet", request.Namespace, request.Name}) == p.target {
			set("/spec/updateStrategy", json.RawMessage(`{"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": "100%", "maxSurge": 0}}`))
		}
		return response
	}
	var pod corev1.Pod
	body := request.Object.Raw
	if request.Operation == admissionv1.Delete {
		body = request.OldObject.Raw
	}
	_ = json.Unmarshal(body, &pod) // what does not decode belongs to no workload
	pod.Namespace = cmp.Or(pod.Namespace, request.Namespace)
	switch {
	case !p.gates(&pod):
	case request.Operation == admissionv1.Create:
		set("/spec/schedulingGates", append(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: turnGate}))
	case request.UserInfo.Username == daemonSetController && !waits(&pod) && pod.DeletionTimestamp == nil && !p.hasTurn(nodeOf(&pod)):
		response.Allowed, response.Result = false, &metav1.Status{Message: "it is not this node's turn"}
	}
	return response
}
