package agent

import (
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// status is what /healthz says. It holds the reason for being unhealthy, or "".
type status struct{ trouble atomic.Pointer[string] }

func (s *status) set(trouble string) { s.trouble.Store(&trouble) }

func (s *status) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	if trouble := *s.trouble.Load(); trouble != "" {
		http.Error(w, trouble, http.StatusServiceUnavailable)
	} else {
		_, _ = fmt.Fprintln(w, "ok") // the client may have gone
	}
}

func statusHandler(s *status, registry *prometheus.Registry) http.Handler {
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", s)
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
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
