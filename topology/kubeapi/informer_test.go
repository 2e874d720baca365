package kubeapi

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// listThenWatch makes an informer sync as those of older client-go releases do.
type listThenWatch struct{ *cache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

// mirror is what an informer's handlers have been told. Values only ever grow,
// so a handler that sees one shrink has been told a lie.
type mirror struct {
	t      *testing.T
	mu     sync.Mutex
	values map[string]int
	newest map[string]int
}

func (m *mirror) OnAdd(object any, _ bool) { m.OnUpdate(nil, object) }

func (m *mirror) OnUpdate(_, object any) {
	m.mu.Lock()
	defer m.mu.Unlock()
	name, value := object.(*corev1.ConfigMap).Name, must(strconv.Atoi(object.(*corev1.ConfigMap).Data["value"]))
	if value < m.newest[name] {
		m.t.Errorf("%s went back from %d to %d", name, m.newest[name], value)
	}
	m.values[name], m.newest[name] = value, value
}

func (m *mirror) OnDelete(object any) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.values, must(cache.DeletionHandlingObjectToName(object)).Name)
}

func (m *mirror) state() map[string]int {
	synctest.Wait()
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.values)
}

func inform(t *testing.T, client kubernetes.Interface, streaming bool) *mirror {
	source := cache.NewListWatchFromClient(client.CoreV1().RESTClient(), configMaps, "", fields.Everything())
	var lister cache.ListerWatcher = source
	if !streaming {
		lister = listThenWatch{source}
	}
	m := &mirror{t: t, values: map[string]int{}, newest: map[string]int{}}
	informer := cache.NewSharedInformer(lister, &corev1.ConfigMap{}, 0)
	must(informer.AddEventHandler(m))
	var running sync.WaitGroup
	running.Go(func() { informer.RunWithContext(t.Context()) })
	t.Cleanup(running.Wait)
	return m
}

func TestInformersFollowTheServer(t *testing.T) {
	for _, streaming := range []bool{true, false} {
		run(t, func(t *testing.T, c *cluster) {
			c.set("a", "1")
			m := inform(t, c.client, streaming)
			equal(t, "synced", m.state(), map[string]int{"a": 1})
			time.Sleep(time.Hour) // through several watch timeouts
			c.set("b", "2")
			c.unset("a")
			equal(t, "later", m.state(), map[string]int{"b": 2})
			equal(t, "unserved", len(c.Unserved()), 0)
		})
	}
}

// Through any mix of faults, an informer sees no change that is held, never goes
// back in time, and ends up equal to the server.
func TestGateNeverLies(t *testing.T) {
	for seed := range uint64(120) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			run(t, func(t *testing.T, c *cluster) { shake(t, c, rand.New(rand.NewPCG(seed, 0)), seed%2 == 0) })
		})
	}
}

func shake(t *testing.T, c *cluster, random *rand.Rand, streaming bool) {
	gate, client := gated(t, c)
	m, names := inform(t, client, streaming), []string{"a", "b", "c"}
	stored, heldSince := map[string]int{}, map[string]int{}
	for step := 1; step <= 40; step++ {
		name := names[random.IntN(len(names))]
		chosen, args := []string{name}, []string{"default/" + name}
		if random.IntN(3) == 0 {
			chosen, args = names, nil
		}
		switch roll := random.IntN(20); {
		case roll < 3 && stored[name] > 0:
			c.unset(name)
			delete(stored, name)
		case roll < 9:
			c.set(name, fmt.Sprint(step))
			stored[name] = step
		case roll < 12:
			gate.Hold(configMaps, args...)
			for _, name := range chosen {
				if heldSince[name] == 0 {
					heldSince[name] = step
				}
			}
		case roll < 14:
			gate.Release(configMaps, args...)
			for _, name := range chosen {
				delete(heldSince, name)
			}
		case roll < 15:
			gate.BreakWatches(configMaps)
			clear(heldSince)
		case roll < 17:
			gate.SetDown(random.IntN(3) == 0)
		default:
			time.Sleep(time.Duration(random.IntN(400)) * time.Second)
		}
		if random.IntN(2) == 0 {
			continue // the next step races with this one's events
		}
		for name, value := range m.state() {
			if since := heldSince[name]; since > 0 && value > since {
				t.Fatalf("step %d: %s=%d was seen, though held since step %d", step, name, value, since)
			}
		}
	}
	gate.SetDown(false)
	gate.Release(configMaps)
	time.Sleep(5 * time.Minute)
	equal(t, "in the end", m.state(), stored)
}
