package netns

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/throughline/throughline/conformance/internal/world"
	"github.com/throughline/throughline/topology/kubeapi"
	"github.com/throughline/throughline/topology/network"
	"github.com/throughline/throughline/topology/realapi"
)

// api is a world's Kubernetes API, embedded or real.
type api interface {
	http.Handler
	world.API
}

// malformedLabel marks a timeline whose NetworkPolicies are not all valid.
const malformedLabel = "malformed-policy"

func (s *substrate) Connect(recorder *world.Recorder) (_ world.Cluster, err error) {
	if s.job.RealAPI {
		s.api, err = s.connectToRealAPI(recorder)
	} else {
		s.api, err = kubeapi.New(kubeapi.Options{ServiceCIDRs: network.ClusterIPs[:s.network.Families], Bootstrap: true, OnChange: recorder.Stored})
	}
	return world.Bare(s.api), err
}

func (s *substrate) connectToRealAPI(recorder *world.Recorder) (api, error) {
	// The world was given the network namespace of its server.
	dial, err := realapi.DialInto(s.box.Given(0))
	if err != nil {
		return nil, err
	}
	client, err := realapi.Connect(context.Background(), dial, recorder.Stored)
	if err != nil {
		return nil, err
	}
	client.MalformedPolicies = slices.Contains(s.job.Timeline.Labels, malformedLabel)
	return client, nil
}

// serve answers at an address inside a host until the world ends, and returns its URL.
func (s *substrate) serve(ns *network.Host, address string, handler http.Handler, certificates ...tls.Certificate) (url string, err error) {
	err = s.network.In(ns, func() error {
		listener, err := net.Listen("tcp4", address)
		if err != nil {
			return fmt.Errorf("serve an API: %w", err)
		}
		url = "http://" + listener.Addr().String()
		if len(certificates) > 0 {
			listener = tls.NewListener(listener, &tls.Config{Certificates: certificates})
		}
		server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
		go func() { _ = server.Serve(listener) }()
		return nil
	})
	return url, err
}

// servicePort is the variable by which a program in a pod finds the API.
const servicePort = "KUBERNETES_SERVICE_PORT"

var credentials = sync.OnceValues(kubeapi.NewCredentials)

// configureInCluster also lets the process find the API as it would in a pod.
func (p *process) configureInCluster() error {
	c, err := credentials()
	if err != nil {
		return err
	}
	port := strconv.Itoa(p.apiPort + securePorts)
	if _, err := p.s.serve(p.namespace, "127.0.0.1:"+port, p, c.Certificate); err != nil {
		return err
	}
	p.environment.variables["KUBERNETES_SERVICE_HOST"], p.environment.variables[servicePort] = "127.0.0.1", port
	return p.machine.Do(func() error {
		err := os.MkdirAll(kubeapi.ServiceAccountDir, 0o755)
		for name, data := range c.Files {
			err = errors.Join(err, os.WriteFile(filepath.Join(kubeapi.ServiceAccountDir, name), data, 0o644))
		}
		return err
	})
}
