package kubeapi

import (
	"context"
	"net/http"
	"net/http/httputil"
	"net/url"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

const configMaps = "configmaps"

// gated returns a new gate to a handler, and a client behind it.
func gated(t *testing.T, upstream http.Handler) (*Gate, *kubernetes.Clientset) {
	gate := NewGate(upstream)
	return gate, kubernetes.NewForConfigOrDie(listen(t, gate))
}

// listLater starts a list. The returned function gives its result so far.
func listLater(ctx context.Context, client kubernetes.Interface) func() string {
	result := make(chan string, 1)
	go func() {
		if list, err := client.CoreV1().ConfigMaps("default").List(ctx, metav1.ListOptions{}); err == nil {
			result <- valuesOf(list)
		} else {
			result <- "failed"
		}
	}()
	return func() string {
		time.Sleep(10 * time.Second)
		select {
		case text := <-result:
			return text
		default:
			return "blocked"
		}
	}
}

func TestHoldDelaysOneResourceForOneClient(t *testing.T) {
	run(t, func(t *testing.T, c *cluster) {
		gate, client := gated(t, c)
		_, neighbour := gated(t, c)
		held, free := watchMaps(t, client, metav1.ListOptions{AllowWatchBookmarks: true}), watchMaps(t, neighbour, metav1.ListOptions{})
		c.set("a", "1")
		c.set("gone", "1")
		c.unset("gone")
		c.set("b", "1")
		gate.Hold(configMaps)
		c.set("a", "2")
		c.unset("b")
		must(client.CoreV1().ConfigMaps("default").Create(t.Context(), configMap("c", "1"), metav1.CreateOptions{}))
		must(client.CoreV1().Services("").List(t.Context(), metav1.ListOptions{}))
		time.Sleep(5 * time.Minute)
		equal(t, "while held", held.drain(), "+a=1 +gone=1 -gone=1 +b=1")
		equal(t, "behind another gate", free.drain(), "+a=1 +gone=1 -gone=1 +b=1 ~a=2 -b=1 +c=1")
		gate.Release(configMaps)
		equal(t, "released", held.drain(), "~a=2 -b=1 +c=1")
	})
}

func TestHoldLetsThroughWhatWasStoredBefore(t *testing.T) {
	for range 30 {
		run(t, func(t *testing.T, c *cluster) {
			gate, client := gated(t, c)
			c.set("a", "1")
			w := watchMaps(t, client, watchList())
			equal(t, "start", w.drain(), "+a=1 synced")
			c.unset("a")
			gate.Hold(configMaps)
			c.set("b", "1")
			equal(t, "while held", w.drain(), "-a=1")
		})
	}
}

func TestReleaseByNameReorders(t *testing.T) {
	run(t, func(t *testing.T, c *cluster) {
		gate, client := gated(t, c)
		w := watchMaps(t, client, metav1.ListOptions{})
		gate.Hold(configMaps, "default/a", "default/b")
		c.set("a", "1")
		c.set("b", "1")
		c.set("a", "2")
		c.set("c", "1")
		equal(t, "while held", w.drain(), "+c=1")
		equal(t, "resuming past the held events", watchMaps(t, client, metav1.ListOptions{ResourceVersion: w.version}).drain(), "Expired end")
		gate.Release(configMaps, "default/b", "default/a")
		equal(t, "released", w.drain(), "+b=1 +a=1 ~a=2")
		c.set("a", "3")
		equal(t, "afterwards", w.drain(), "~a=3")
		equal(t, "resuming once all is in order", watchMaps(t, client, metav1.ListOptions{ResourceVersion: w.version}).drain(), "")
	})
}

func TestReadsOfHeldObjectsBlock(t *testing.T) {
	run(t, func(t *testing.T, c *cluster) {
		gate, client := gated(t, c)
		c.set("a", "1")
		gate.Hold(configMaps, "default/other")
		equal(t, "a list without held objects", listLater(t.Context(), client)(), "a=1")

		gate.Hold(configMaps, "default/a")
		list, w := listLater(t.Context(), client), watchMaps(t, client, watchList())
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		refused(t, errOf(client.CoreV1().ConfigMaps("default").Get(ctx, "a", metav1.GetOptions{})), anyError, "deadline")
		c.set("a", "2")
		c.set("b", "1")
		equal(t, "while held", []string{list(), w.drain()}, []string{"blocked", "+b=1"})
		gate.Release(configMaps, "default/a")
		equal(t, "released", []string{list(), w.drain()}, []string{"a=2 b=1", "+a=1 ~a=2 synced"})
	})
}

func TestAnEmptyListDoesNotRevealAHeldDeletion(t *testing.T) {
	run(t, func(t *testing.T, c *cluster) {
		gate, client := gated(t, c)
		c.set("a", "1")
		gate.Hold(configMaps)
		c.unset("a")
		list, w := listLater(t.Context(), client), watchMaps(t, client, watchList())
		equal(t, "while held", []string{list(), w.drain()}, []string{"blocked", ""})
		gate.Release(configMaps)
		equal(t, "released", []string{list(), w.drain()}, []string{"", "synced"})
	})
}

func TestARestartedClientDoesNotLearnOfAHeldDeletion(t *testing.T) {
	run(t, func(t *testing.T, c *cluster) {
		gate, client := gated(t, c)
		c.set("a", "1")
		c.set("b", "1")
		old := watchMaps(t, client, watchList())
		gate.Hold(configMaps, "default/a")
		c.unset("a")
		equal(t, "before the restart", old.drain(), "+a=1 +b=1 synced")
		old.Stop()
		list, w := listLater(t.Context(), client), watchMaps(t, client, watchList())
		equal(t, "while held", []string{list(), w.drain()}, []string{"blocked", "+b=1"})
		gate.Release(configMaps, "default/a")
		equal(t, "released", []string{list(), w.drain()}, []string{"b=1", "synced"})
	})
}

func TestBreakWatchesForcesARelist(t *testing.T) {
	for _, resource := range []string{configMaps, ""} {
		run(t, func(t *testing.T, c *cluster) {
			gate, client := gated(t, c)
			c.set("a", "1")
			w := watchMaps(t, client, watchList())
			gate.Hold(configMaps)
			c.set("a", "2")
			gate.BreakWatches(resource)
			equal(t, "events", w.drain(), "+a=1 synced Expired end")
			equal(t, "resuming", watchMaps(t, client, metav1.ListOptions{ResourceVersion: w.version}).drain(), "Expired end")

			list := must(client.CoreV1().ConfigMaps("default").List(t.Context(), metav1.ListOptions{}))
			equal(t, "list", valuesOf(list), "a=2")
			c.set("a", "3")
			equal(t, "watching from the list", watchMaps(t, client, metav1.ListOptions{ResourceVersion: list.ResourceVersion}).drain(), "~a=3")
		})
	}
}

func TestOutageCutsAndRefuses(t *testing.T) {
	run(t, func(t *testing.T, c *cluster) {
		gate := NewGate(c)
		config := listen(t, gate)
		client := kubernetes.NewForConfigOrDie(config)
		c.set("a", "1")
		w := watchMaps(t, client, watchList())
		equal(t, "before", w.drain(), "+a=1 synced")

		gate.SetDown(true)
		c.set("a", "2")
		equal(t, "during", w.drain(), "end")
		code, _ := send(t, config, http.MethodGet, "/version", "")
		equal(t, "status", code, http.StatusServiceUnavailable)
		refused(t, client.CoreV1().ConfigMaps("default").Delete(t.Context(), "a", metav1.DeleteOptions{}), apierrors.IsServiceUnavailable, "down")

		gate.SetDown(false)
		equal(t, "resumed", watchMaps(t, client, metav1.ListOptions{ResourceVersion: w.version}).drain(), "~a=2")
	})
}

func TestGateOverAReverseProxy(t *testing.T) {
	run(t, func(t *testing.T, c *cluster) {
		proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(c.config.Host)))
		proxy.Transport = c.config.Transport
		gate, client := gated(t, proxy)
		c.set("a", "1")
		w := watchMaps(t, client, watchList())
		gate.Hold(configMaps)
		c.set("a", "2")
		equal(t, "while held", w.drain(), "+a=1 synced")
		gate.Release(configMaps)
		equal(t, "released", w.drain(), "~a=2")
		gate.BreakWatches(configMaps)
		equal(t, "broken", w.drain(), "Expired end")
		equal(t, "list", listLater(t.Context(), client)(), "a=2")
	})
}
