package kind

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/world"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Admit implements world.Admissible. The kubelet asks the plugin itself, and tells of a refusal in an event.
func (p *pod) Admit(world.Process) error {
	var before int64
	if p.refused {
		var err error
		if before, _, err = p.refusals(); err != nil {
			return err
		}
		// Any change to the pod ends the kubelet's back-off.
		if err := p.api.patch(p.ref(), fields{"metadata": fields{"annotations": fields{timeline.ReservedPrefix + "refusals": fmt.Sprint(before)}}}); err != nil {
			return err
		}
	}
	return p.api.await(func() error {
		if now := p.present(); now == nil || len(now.Status.PodIPs) > 0 || now.Status.Phase == corev1.PodFailed {
			return nil
		}
		switch count, last, err := p.refusals(); {
		case err != nil:
			return err
		case count > before:
			p.refused = true
			return fmt.Errorf("%w: %s", runner.ErrPodPending, last)
		}
		return pending("waits for the pod %s to get its network", p.object.Name)
	})
}

// refusals counts the kubelet's failures to make the pod's sandbox, and gives the message of one.
func (p *pod) refusals() (count int64, message string, err error) {
	events := timeline.ObjectRef{APIVersion: "v1", Kind: "Event", Namespace: p.object.Namespace}
	_, err = p.api.do(events, func(ctx context.Context, resource dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		list, err := resource.List(ctx, metav1.ListOptions{FieldSelector: "reason=FailedCreatePodSandBox,involvedObject.uid=" + string(p.present().UID)})
		for i := 0; err == nil && i < len(list.Items); i++ {
			times, _, _ := unstructured.NestedInt64(list.Items[i].Object, "count")
			count += max(times, 1)
			message, _, _ = unstructured.NestedString(list.Items[i].Object, "message")
		}
		return nil, err
	})
	return count, message, err
}
