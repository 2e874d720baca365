package kubeapi

import (
	"net/http"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

func TestProtobufSaysWhatJSONDoes(t *testing.T) {
	const preferred = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	run(t, func(t *testing.T, c *cluster) {
		c.historyLimit = 3
		c.set("a", "1")
		c.set("b", "1")
		_, answer := send(t, c.config, http.MethodGet, "/api/v1/configmaps", "", "Accept", preferred)
		equal(t, "the list is protobuf", strings.HasPrefix(answer, "k8s\x00"), true)

		var seen [2][]watch.Event
		var watches [2][]watch.Interface
		var clients [2]kubernetes.Interface
		for i, accept := range []string{preferred, runtime.ContentTypeJSON} {
			config := rest.CopyConfig(c.config)
			config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, accept
			clients[i] = kubernetes.NewForConfigOrDie(config)
			maps := clients[i].CoreV1().ConfigMaps("")
			page := must(maps.List(t.Context(), metav1.ListOptions{Limit: 1}))
			page.Items[0].TypeMeta = metav1.TypeMeta{} // protobuf has no field for it
			seen[i] = append(seen[i], watch.Event{Object: page})
			watches[i] = append(watches[i], must(maps.Watch(t.Context(), metav1.ListOptions{
				LabelSelector: "value=1", SendInitialEvents: new(true), AllowWatchBookmarks: true, ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan,
			})))
		}
		take := func(n int) {
			for i := range seen {
				for range n {
					event := <-watches[i][len(watches[i])-1].ResultChan()
					event.Object.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
					seen[i] = append(seen[i], event)
				}
			}
		}
		take(3)
		c.set("a", "2") // it leaves the selector
		c.unset("b")
		take(2)
		c.set("a", "3")
		c.set("a", "4")
		for i, client := range clients {
			watches[i][0].Stop()
			watches[i] = append(watches[i], must(client.CoreV1().ConfigMaps("").Watch(t.Context(), metav1.ListOptions{ResourceVersion: "2"})))
		}
		take(1)
		for i := range watches {
			watches[i][1].Stop()
		}
		equal(t, "the last event is an expiry", apierrors.IsResourceExpired(apierrors.FromObject(seen[0][6].Object)), true)
		equal(t, "what the clients saw", seen[0], seen[1])
	})
}
