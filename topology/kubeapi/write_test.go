package kubeapi

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	applyv1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

func TestObjectLifecycle(t *testing.T) {
	for _, media := range []string{runtime.ContentTypeJSON, runtime.ContentTypeProtobuf} {
		t.Run(media, func(t *testing.T) {
			run(t, func(t *testing.T, c *cluster) {
				config := rest.CopyConfig(c.config)
				config.ContentType = media
				maps, ctx := kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps("team"), t.Context()

				created := must(maps.Create(ctx, configMap("a", "1"), metav1.CreateOptions{}))
				equal(t, "namespace", created.Namespace, "team")
				equal(t, "created now", created.CreationTimestamp.Time.Equal(time.Now()), true)
				equal(t, "stored", must(maps.Get(ctx, "a", metav1.GetOptions{})), created)
				refused(t, errOf(maps.Create(ctx, configMap("a", "2"), metav1.CreateOptions{})), apierrors.IsAlreadyExists, `"a"`)
				equal(t, "an update that changes nothing", must(maps.Update(ctx, created, metav1.UpdateOptions{})), created)

				created.Data["value"] = "2"
				updated := must(maps.Update(ctx, created, metav1.UpdateOptions{}))
				equal(t, "uid", updated.UID, created.UID)
				equal(t, "data", updated.Data["value"], "2")
				refused(t, errOf(maps.Update(ctx, created, metav1.UpdateOptions{})), apierrors.IsConflict, "has been modified")
				refused(t, maps.Delete(ctx, "a", *metav1.NewRVDeletionPrecondition(created.ResourceVersion)), apierrors.IsConflict, "has been modified")
				refused(t, maps.Delete(ctx, "a", *metav1.NewPreconditionDeleteOptions("other")), apierrors.IsConflict, "uid")

				succeeds(t, maps.Delete(ctx, "a", *metav1.NewRVDeletionPrecondition(updated.ResourceVersion)))
				refused(t, errOf(maps.Get(ctx, "a", metav1.GetOptions{})), apierrors.IsNotFound, `"a"`)
				refused(t, errOf(maps.Update(ctx, updated, metav1.UpdateOptions{})), apierrors.IsNotFound, `"a"`)
				again := must(maps.Create(ctx, configMap("a", "1"), metav1.CreateOptions{}))
				equal(t, "a new object has the old uid", again.UID == created.UID, false)
				equal(t, "unserved", len(c.Unserved()), 0)
			})
		})
	}
}

func TestGeneratedNamesDiffer(t *testing.T) {
	run(t, func(t *testing.T, c *cluster) {
		names := map[string]bool{}
		for range 20 {
			object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "web-"}}
			name := must(c.client.CoreV1().ConfigMaps("default").Create(t.Context(), object, metav1.CreateOptions{})).Name
			equal(t, "form of "+name, strings.HasPrefix(name, "web-") && len(name) == 9, true)
			names[name] = true
		}
		equal(t, "names", len(names), 20)
	})
}

func TestDryRunStoresNothing(t *testing.T) {
	run(t, func(t *testing.T, c *cluster) {
		c.set("a", "1")
		maps, ctx, dry, before := c.client.CoreV1().ConfigMaps("default"), t.Context(), []string{metav1.DryRunAll}, len(c.changes)
		must(maps.Create(ctx, configMap("b", "1"), metav1.CreateOptions{DryRun: dry}))
		equal(t, "answer", must(maps.Update(ctx, configMap("a", "2"), metav1.UpdateOptions{DryRun: dry})).Data["value"], "2")
		succeeds(t, maps.Delete(ctx, "a", metav1.DeleteOptions{DryRun: dry}))
		equal(t, "changes", len(c.changes), before)
	})
}

func TestStatusIsWrittenApart(t *testing.T) {
	run(t, func(t *testing.T, c *cluster) {
		pods, ctx := c.client.CoreV1().Pods("default"), t.Context()
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "p"}, Status: corev1.PodStatus{PodIP: "198.19.0.1"}}
		pod = must(pods.Create(ctx, pod, metav1.CreateOptions{}))
		equal(t, "status after create", pod.Status, corev1.PodStatus{Phase: corev1.PodPending})

		pod.Spec.NodeName, pod.Status.PodIP = "a", "198.19.0.2"
		pod = must(pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{}))
		equal(t, "after a status update", []any{pod.Spec.NodeName, pod.Status.PodIPs, pod.Generation}, []any{"", []corev1.PodIP{{IP: "198.19.0.2"}}, int64(1)})

		pod.Spec.NodeName, pod.Status.PodIP = "a", "198.19.0.3"
		pod = must(pods.Update(ctx, pod, metav1.UpdateOptions{}))
		equal(t, "after an update", []any{pod.Spec.NodeName, pod.Status.PodIP, pod.Generation}, []any{"a", "198.19.0.2", int64(2)})

		pod = must(pods.Patch(ctx, "p", types.MergePatchType, []byte(`{"spec":{"nodeName":"b"},"status":{"phase":"Running"}}`), metav1.PatchOptions{}, "status"))
		equal(t, "after a status patch", []any{pod.Spec.NodeName, pod.Status.Phase}, []any{"a", corev1.PodRunning})
	})
}

func TestFinalizersDelayDeletion(t *testing.T) {
	run(t, func(t *testing.T, c *cluster) {
		maps, ctx := c.client.CoreV1().ConfigMaps("default"), t.Context()
		object := configMap("a", "1")
		object.Finalizers = []string{"example.com/keep"}
		must(maps.Create(ctx, object, metav1.CreateOptions{}))
		c.unset("a")
		object = must(maps.Get(ctx, "a", metav1.GetOptions{}))
		equal(t, "marked", object.DeletionTimestamp != nil, true)

		object.Finalizers = append(object.Finalizers, "example.com/late")
		refused(t, errOf(maps.Update(ctx, object, metav1.UpdateOptions{})), apierrors.IsInvalid, "no new finalizers")
		object.Finalizers = nil
		must(maps.Update(ctx, object, metav1.UpdateOptions{}))
		refused(t, errOf(maps.Get(ctx, "a", metav1.GetOptions{})), apierrors.IsNotFound, `"a"`)
	})
}

func TestDeleteCollectionKeepsToItsSelection(t *testing.T) {
	run(t, func(t *testing.T, c *cluster) {
		c.set("a", "1")
		c.set("b", "2")
		must(c.client.CoreV1().ConfigMaps("other").Create(t.Context(), configMap("c", "1"), metav1.CreateOptions{}))
		succeeds(t, c.client.CoreV1().ConfigMaps("default").DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: "value=1"}))
		equal(t, "left", valuesOf(must(c.client.CoreV1().ConfigMaps("").List(t.Context(), metav1.ListOptions{}))), "b=2 c=1")
	})
}

func TestPatches(t *testing.T) {
	for _, test := range []struct {
		patchType types.PatchType
		patch     string
		want      []int32
		is        func(error) bool
	}{
		{patchType: types.JSONPatchType, patch: `[{"op":"replace","path":"/spec/ports/0/port","value":81}]`, want: []int32{81}},
		{patchType: types.MergePatchType, patch: `{"spec":{"ports":[{"name":"b","port":81}]}}`, want: []int32{81}},
		{patchType: types.StrategicMergePatchType, patch: `{"spec":{"ports":[{"name":"b","port":81}]}}`, want: []int32{81, 80}},
		{patchType: types.JSONPatchType, patch: `[{"op":"test","path":"/spec/ports/0/port","value":1}]`, is: apierrors.IsInvalid},
		{patchType: types.JSONPatchType, patch: `{`, is: apierrors.IsBadRequest},
		{patchType: types.MergePatchType, patch: `{"spec":{"ports":[{"port":70000}]}}`, is: apierrors.IsInvalid},
		{patchType: types.MergePatchType, patch: `{"metadata":{"resourceVersion":"1"}}`, is: apierrors.IsConflict},
		{patchType: types.MergePatchType, patch: `{"metadata":{"name":"other"}}`, is: apierrors.IsBadRequest},
		{patchType: types.StrategicMergePatchType, patch: `{"spec":{"ports":7}}`, is: apierrors.IsBadRequest},
	} {
		run(t, func(t *testing.T, c *cluster) {
			must(applyService(c.Server, "web", `ports: [{name: a, port: 80}]`))
			svc, err := c.client.CoreV1().Services("default").Patch(t.Context(), "web", test.patchType, []byte(test.patch), metav1.PatchOptions{})
			if test.is != nil {
				refused(t, err, test.is, "")
				return
			}
			succeeds(t, err)
			var ports []int32
			for _, port := range svc.Spec.Ports {
				ports = append(ports, port.Port)
			}
			equal(t, test.patch, ports, test.want)
		})
	}
}

func TestServerSideApplyTracksOwners(t *testing.T) {
	run(t, func(t *testing.T, c *cluster) {
		services, ctx := c.client.CoreV1().Services("default"), t.Context()
		withPort := func(name string, port int32, app string) *applyv1.ServiceApplyConfiguration {
			return applyv1.Service("web", "default").WithSpec(applyv1.ServiceSpec().WithType(corev1.ServiceTypeLoadBalancer).
				WithPorts(applyv1.ServicePort().WithName(name).WithPort(port).WithAppProtocol(app)))
		}
		one, two := metav1.ApplyOptions{FieldManager: "one"}, metav1.ApplyOptions{FieldManager: "two"}
		first := must(services.Apply(ctx, withPort("a", 80, "x"), one))
		time.Sleep(time.Minute)
		equal(t, "version after the same apply", must(services.Apply(ctx, withPort("a", 80, "x"), one)).ResourceVersion, first.ResourceVersion)
		equal(t, "ports of two managers", len(must(services.Apply(ctx, withPort("b", 81, "x"), two)).Spec.Ports), 2)

		refused(t, errOf(services.Apply(ctx, withPort("a", 80, "xx"), two)), apierrors.IsConflict, `"one"`)
		two.Force = true
		svc := must(services.Apply(ctx, withPort("a", 80, "xx"), two))
		equal(t, "after a forced apply that drops a port", []any{len(svc.Spec.Ports), *svc.Spec.Ports[0].AppProtocol}, []any{1, "xx"})

		svc.Spec.Ports[0].AppProtocol = new("edited")
		must(services.Update(ctx, svc, metav1.UpdateOptions{FieldManager: "editor"}))
		two.Force = false
		refused(t, errOf(services.Apply(ctx, withPort("a", 80, "xx"), two)), apierrors.IsConflict, `"editor"`)

		status := applyv1.Service("web", "default").WithStatus(applyv1.ServiceStatus().WithLoadBalancer(
			applyv1.LoadBalancerStatus().WithIngress(applyv1.LoadBalancerIngress().WithIP("198.19.0.1"))))
		svc = must(services.ApplyStatus(ctx, status, one))
		equal(t, "after a status apply", []any{svc.Status.LoadBalancer.Ingress[0].IP, len(svc.Spec.Ports)}, []any{"198.19.0.1", 1})
		refused(t, errOf(services.Apply(ctx, withPort("a", 80, "x"), metav1.ApplyOptions{})), apierrors.IsInvalid, "fieldManager")
	})
}

func TestServerSideApplyMeetsAnObjectStoredInProcess(t *testing.T) {
	run(t, func(t *testing.T, c *cluster) {
		c.set("a", "1")
		maps, extra := c.client.CoreV1().ConfigMaps("default"), applyv1.ConfigMap("a", "default").WithData(map[string]string{"extra": "x"})
		equal(t, "merged", must(maps.Apply(t.Context(), extra, metav1.ApplyOptions{FieldManager: "one"})).Data, map[string]string{"value": "1", "extra": "x"})
		c.set("a", "2")
		equal(t, "replaced", must(maps.Get(t.Context(), "a", metav1.GetOptions{})).Data, map[string]string{"value": "2"})
	})
}

func TestEventsOfAProxyAreAccepted(t *testing.T) {
	run(t, func(t *testing.T, c *cluster) {
		events := c.client.EventsV1().Events("default")
		event := &eventsv1.Event{ObjectMeta: metav1.ObjectMeta{Name: "a.17f3"}, EventTime: metav1.NowMicro(), Reason: "Starting"}
		event = must(events.Create(t.Context(), event, metav1.CreateOptions{}))
		event = must(events.Patch(t.Context(), event.Name, types.StrategicMergePatchType, []byte(`{"series":{"count":2}}`), metav1.PatchOptions{}))
		equal(t, "count", event.Series.Count, 2)
	})
}
