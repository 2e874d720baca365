package kubeapi

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
)

func valuesOf(list *corev1.ConfigMapList) string {
	var values []string
	for _, item := range list.Items {
		values = append(values, item.Name+"="+item.Data["value"])
	}
	return strings.Join(values, " ")
}

// watcher is a watch of ConfigMaps.
type watcher struct {
	watch.Interface
	version string // of the last event
}

func watchMaps(t *testing.T, client kubernetes.Interface, opts metav1.ListOptions) *watcher {
	w := must(client.CoreV1().ConfigMaps("default").Watch(t.Context(), opts))
	t.Cleanup(w.Stop)
	return &watcher{Interface: w}
}

func watchList() metav1.ListOptions {
	return metav1.ListOptions{SendInitialEvents: new(true), AllowWatchBookmarks: true, ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan}
}

// drain describes every event that arrives without time passing: "+a=1" for an
// addition, "~" for a change, "-" for a deletion, and a word for the rest.
func (w *watcher) drain() string {
	var seen []string
	for range 1000 {
		synctest.Wait()
		select {
		case e, open := <-w.ResultChan():
			if !open {
				return strings.Join(append(seen, "end"), " ")
			}
			seen = append(seen, w.describe(e))
		default:
			return strings.Join(seen, " ")
		}
	}
	return "endless"
}

func (w *watcher) describe(e watch.Event) string {
	object, ok := e.Object.(*corev1.ConfigMap)
	if !ok {
		return string(apierrors.ReasonForError(apierrors.FromObject(e.Object)))
	}
	w.version = object.ResourceVersion
	switch {
	case object.Annotations[metav1.InitialEventsAnnotationKey] == "true":
		return "synced"
	case e.Type == watch.Bookmark:
		return "bookmark"
	}
	sign := map[watch.EventType]string{watch.Added: "+", watch.Modified: "~", watch.Deleted: "-"}[e.Type]
	return sign + object.Name + "=" + object.Data["value"]
}

func TestListSelects(t *testing.T) {
	run(t, func(t *testing.T, c *cluster) {
		c.set("b", "2")
		c.set("a", "1")
		must(c.client.CoreV1().ConfigMaps("other").Create(t.Context(), configMap("a", "3"), metav1.CreateOptions{}))
		for _, test := range []struct{ namespace, labels, fields, want string }{
			{want: "a=1 b=2 a=3"},
			{namespace: "other", want: "a=3"},
			{labels: "value in (2,3),!absent", want: "b=2 a=3"},
			{fields: "metadata.name=a,metadata.namespace!=other", want: "a=1"},
			{labels: "absent", want: ""},
		} {
			list := must(c.client.CoreV1().ConfigMaps(test.namespace).List(t.Context(), metav1.ListOptions{LabelSelector: test.labels, FieldSelector: test.fields}))
			equal(t, fmt.Sprint(test), valuesOf(list), test.want)
		}

		must(applyService(c.Server, "headless", "clusterIP: None"))
		must(applyService(c.Server, "web", "ports: [{port: 80}]"))
		services := must(c.client.CoreV1().Services("").List(t.Context(), metav1.ListOptions{FieldSelector: "spec.clusterIP!=None"})).Items
		equal(t, "Services with an address", []any{len(services), services[0].Name}, []any{1, "web"})
	})
}

func TestPagesShowOneMoment(t *testing.T) {
	run(t, func(t *testing.T, c *cluster) {
		for _, name := range []string{"a", "b", "c", "d"} {
			c.set(name, "1")
		}
		maps := c.client.CoreV1().ConfigMaps("default")
		first := must(maps.List(t.Context(), metav1.ListOptions{Limit: 2}))
		equal(t, "first page", []any{valuesOf(first), *first.RemainingItemCount}, []any{"a=1 b=1", int64(2)})
		c.set("c", "2")
		c.unset("d")
		c.set("e", "1")
		second := must(maps.List(t.Context(), metav1.ListOptions{Limit: 2, Continue: first.Continue}))
		equal(t, "second page", []string{valuesOf(second), second.Continue, second.ResourceVersion}, []string{"c=1 d=1", "", first.ResourceVersion})

		past := metav1.ListOptions{ResourceVersion: first.ResourceVersion, ResourceVersionMatch: metav1.ResourceVersionMatchExact}
		equal(t, "exact", valuesOf(must(maps.List(t.Context(), past))), "a=1 b=1 c=1 d=1")
		past.ResourceVersionMatch = metav1.ResourceVersionMatchNotOlderThan
		equal(t, "not older", valuesOf(must(maps.List(t.Context(), past))), "a=1 b=1 c=2 e=1")
		refused(t, errOf(maps.List(t.Context(), metav1.ListOptions{ResourceVersion: "999"})), apierrors.IsTimeout, "Too large resource version")
	})
}

func TestWatchStarts(t *testing.T) {
	run(t, func(t *testing.T, c *cluster) {
		c.set("a", "1")
		listed := must(c.client.CoreV1().ConfigMaps("default").List(t.Context(), metav1.ListOptions{})).ResourceVersion
		c.set("a", "2")
		c.set("b", "1")
		fromNow := watchList()
		fromNow.SendInitialEvents = new(false)
		starts := map[string]metav1.ListOptions{
			"+a=2 +b=1":        {},
			"~a=2 +b=1":        {ResourceVersion: listed},
			"+a=2 +b=1 synced": watchList(),
			"":                 fromNow,
		}
		var watchers []*watcher
		for want, opts := range starts {
			w := watchMaps(t, c.client, opts)
			equal(t, "first events", w.drain(), want)
			watchers = append(watchers, w)
		}
		c.unset("a")
		c.Close()
		for _, w := range watchers {
			equal(t, "last events", w.drain(), "-a=2 end")
		}
		refused(t, errOf(c.client.CoreV1().ConfigMaps("").Watch(t.Context(), metav1.ListOptions{})), apierrors.IsServiceUnavailable, "closed")
	})
}

func TestWatchSeesObjectsEnterAndLeaveItsSelector(t *testing.T) {
	run(t, func(t *testing.T, c *cluster) {
		w := watchMaps(t, c.client, metav1.ListOptions{LabelSelector: "value in (1,2)"})
		for _, value := range []string{"0", "1", "2", "3"} {
			c.set("a", value)
		}
		equal(t, "events", w.drain(), "+a=1 ~a=2 -a=2")
		equal(t, "version of the departure", w.version, formatVersion(c.version))
	})
}

func TestBookmarksAndTimeout(t *testing.T) {
	run(t, func(t *testing.T, c *cluster) {
		with := watchMaps(t, c.client, metav1.ListOptions{AllowWatchBookmarks: true, TimeoutSeconds: new(int64(90))})
		without := watchMaps(t, c.client, metav1.ListOptions{TimeoutSeconds: new(int64(90))})
		must(applyService(c.Server, "web", "ports: [{port: 80}]"))
		time.Sleep(time.Minute)
		equal(t, "after a minute", []string{with.drain(), with.version, without.drain()}, []string{"bookmark", formatVersion(c.version), ""})
		time.Sleep(30 * time.Second)
		equal(t, "at the timeout", []string{with.drain(), without.drain()}, []string{"bookmark end", "end"})
	})
}

func TestForgottenVersionsExpire(t *testing.T) {
	run(t, func(t *testing.T, c *cluster) {
		c.historyLimit = 4
		c.set("a", "0")
		old := formatVersion(c.version)
		for i := range 10 {
			c.set("a", fmt.Sprint(i+1))
		}
		equal(t, "old watch", watchMaps(t, c.client, metav1.ListOptions{ResourceVersion: old}).drain(), "Expired end")
		equal(t, "recent watch", watchMaps(t, c.client, metav1.ListOptions{ResourceVersion: formatVersion(c.version - 2)}).drain(), "~a=9 ~a=10")
		_, err := c.client.CoreV1().ConfigMaps("").List(t.Context(), metav1.ListOptions{ResourceVersion: old, ResourceVersionMatch: metav1.ResourceVersionMatchExact})
		refused(t, err, apierrors.IsResourceExpired, "too old")
	})
}

func TestAWatcherThatDoesNotReadBlocksNobody(t *testing.T) {
	run(t, func(t *testing.T, c *cluster) {
		stalled := watchMaps(t, c.client, metav1.ListOptions{})
		for i := range 300 {
			c.set("a", fmt.Sprint(i))
		}
		equal(t, "events, once read", len(strings.Fields(stalled.drain())), 300)
	})
}

func TestMetadataClient(t *testing.T) {
	run(t, func(t *testing.T, c *cluster) {
		c.set("a", "1")
		for _, config := range []*rest.Config{c.config, listen(t, NewGate(c.Server))} {
			maps := metadata.NewForConfigOrDie(config).Resource(corev1.SchemeGroupVersion.WithResource("configmaps")).Namespace("default")
			equal(t, "get", must(maps.Get(t.Context(), "a", metav1.GetOptions{})).Labels["value"], "1")
			equal(t, "list", must(maps.List(t.Context(), metav1.ListOptions{})).Items[0].Labels["value"], "1")
			w := must(maps.Watch(t.Context(), metav1.ListOptions{}))
			equal(t, "watch", (<-w.ResultChan()).Object.(*metav1.PartialObjectMetadata).Labels["value"], "1")
			w.Stop()
		}
	})
}
