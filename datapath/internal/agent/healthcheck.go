package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"

	"github.com/throughline/throughline/datapath/internal/intent"
	"github.com/throughline/throughline/datapath/internal/watch"
)

// healthChecks serves the health-check node ports. Only the agent's loop calls its methods.
type healthChecks struct {
	host    Host
	servers map[uint16]io.Closer
	// stale means that the servers may not match the checks.
	stale bool

	mu     sync.Mutex // guards writes to checks, and reads by handlers
	checks map[watch.Source]intent.HealthCheck
}

func newHealthChecks(host Host) *healthChecks {
	return &healthChecks{host: host, servers: map[uint16]io.Closer{}, checks: map[watch.Source]intent.HealthCheck{}}
}

func (h *healthChecks) set(source watch.Source, check intent.HealthCheck) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stale = h.stale || h.checks[source].Port != check.Port
	if check.Port == 0 {
		delete(h.checks, source)
	} else {
		h.checks[source] = check
	}
}

// listen opens and closes ports to match the checks.
func (h *healthChecks) listen() (err error) {
	if !h.stale {
		return nil
	}
	wanted := map[uint16]bool{}
	for source, check := range h.checks {
		wanted[check.Port] = true
		if h.servers[check.Port] != nil {
			continue
		}
		if server, failed := h.host.Serve(fmt.Sprintf(":%d", check.Port), h.handler(check.Port)); failed != nil {
			err = errors.Join(err, fmt.Errorf("serve the health check of %s: %w", source, failed))
		} else {
			h.servers[check.Port] = server
		}
	}
	for port, server := range h.servers {
		if !wanted[port] {
			err = errors.Join(err, server.Close())
			delete(h.servers, port)
		}
	}
	h.stale = err != nil
	return err
}

func (h *healthChecks) close() {
	for _, server := range h.servers {
		_ = server.Close()
	}
}

func (h *healthChecks) on(port uint16) (found intent.HealthCheck) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, check := range h.checks {
		if check.Port == port {
			return check
		}
	}
	return found
}

// healthReport has the fields that cloud balancers expect of a node.
type healthReport struct {
	Service struct {
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
	} `json:"service"`
	LocalEndpoints      int  `json:"localEndpoints"`
	ServiceProxyHealthy bool `json:"serviceProxyHealthy"`
}

func (h *healthChecks) handler(port uint16) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		check := h.on(port)
		if check.Port == 0 {
			panic(http.ErrAbortHandler) // the port is about to close, and has no Service to speak for
		}
		report := healthReport{LocalEndpoints: check.IPv6, ServiceProxyHealthy: true}
		report.Service.Namespace, report.Service.Name = check.Namespace, check.Name
		if local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr); ok && local.IP.To4() != nil {
			report.LocalEndpoints = check.IPv4
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Load-Balancing-Endpoint-Weight", strconv.Itoa(report.LocalEndpoints))
		if report.LocalEndpoints == 0 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_ = json.NewEncoder(w).Encode(report) // the client may have gone
	}
}
