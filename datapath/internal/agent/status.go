package agent

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// status is what the agent says of its health.
type status struct {
	// trouble is why it does not serve what the API says, or "". So is what beside returns, if that is set.
	trouble atomic.Pointer[string]
	beside  func() string
	// leaving and refusing are reasons to send the node no traffic, but none to restart the agent.
	leaving, refusing atomic.Bool
}

func (s *status) set(trouble string) { s.trouble.Store(&trouble) }

func (s *status) liveness() string {
	if trouble := *s.trouble.Load(); trouble != "" || s.beside == nil {
		return trouble
	}
	return s.beside()
}

func (s *status) health() string {
	switch {
	case s.leaving.Load():
		return "the node is being deleted"
	case s.refusing.Load():
		return "the flow table is full of live flows, and new ones are refused"
	}
	return s.liveness()
}

func answer(trouble func() string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if text := trouble(); text != "" {
			http.Error(w, text, http.StatusServiceUnavailable)
		} else {
			_, _ = fmt.Fprintln(w, "ok") // the client may have gone
		}
	}
}

func statusHandler(s *status, registry *prometheus.Registry, publicMetrics bool) http.Handler {
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	metrics := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", answer(s.health))
	mux.Handle("GET /livez", answer(s.liveness))
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		// A scrape walks the flow table, which not every pod may ask for.
		if client, _ := netip.ParseAddrPort(r.RemoteAddr); publicMetrics || client.Addr().Unmap().IsLoopback() {
			metrics.ServeHTTP(w, r)
		} else {
			http.Error(w, "metrics are served on the loopback address, unless --health-address is given", http.StatusForbidden)
		}
	})
	return mux
}

// complaints logs each lasting problem when it appears or changes, not at every retry.
type complaints struct {
	log  *slog.Logger
	last map[string]string
}

// about records the state of one subject. A nil error ends the problem.
func (c complaints) about(subject string, err error) {
	_, troubled := c.last[subject]
	switch {
	case err == nil && troubled:
		delete(c.last, subject)
		c.log.Info("resolved: " + subject)
	case err != nil && c.last[subject] != err.Error():
		c.last[subject] = err.Error()
		c.log.Error(subject, "error", err)
	}
}
