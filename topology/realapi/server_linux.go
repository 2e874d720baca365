package realapi

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"github.com/vishvananda/netlink"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/keyutil"

	"github.com/throughline/throughline/topology/sandbox"
)

// lastWords is how much of a program's output an error quotes.
const lastWords = 800

// Server is etcd and kube-apiserver, in the network namespace of a sandbox. They end when that does.
type Server struct {
	store
	machine  *sandbox.Machine
	programs []*program
}

type program struct {
	*sandbox.Process
	name   string
	output sandbox.Log
}

// Start returns once the API is ready. The first of the ranges is that of the primary family.
func Start(box *sandbox.Box, serviceCIDRs []netip.Prefix) (s *Server, err error) {
	transport := Dial(new(net.Dialer).DialContext).transport()
	s = &Server{store: store{transport: transport, etcd: etcd{transport}}}
	if err := netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: 1}}); err != nil {
		return nil, fmt.Errorf("bring up the loopback device: %w", err)
	}
	// One that is missing is reported when it is started.
	etcdPath, _ := Find(Etcd)
	serverPath, _ := Find(APIServer)
	if s.machine, err = box.NewMachine("api", func() error { return nil }, etcdPath, serverPath); err != nil {
		return nil, err
	}
	if err := s.startEtcd(); err != nil {
		return nil, err
	}
	if err := s.startAPIServer(serviceCIDRs); err != nil {
		return nil, err
	}
	s.fresh, err = s.snapshot()
	return s, err
}

func (s *Server) startEtcd() error {
	const peer = "http://127.0.0.1:2380"
	return s.start(Etcd, []string{
		"--data-dir=etcd", "--listen-client-urls=" + etcdURL, "--advertise-client-urls=" + etcdURL,
		"--listen-peer-urls=" + peer, "--initial-advertise-peer-urls=" + peer, "--initial-cluster=default=" + peer,
	}, func() error {
		_, err := s.etcd.revision()
		return err
	})
}

func (s *Server) startAPIServer(serviceCIDRs []netip.Prefix) error {
	if err := s.writeCredentials(); err != nil {
		return err
	}
	kube, err := newObjects(s.transport)
	if err != nil {
		return err
	}
	var ranges []string
	for _, prefix := range serviceCIDRs {
		ranges = append(ranges, prefix.String())
	}
	host, port, _ := strings.Cut(apiHost, ":")
	return s.start(APIServer, []string{
		"--etcd-servers=" + etcdURL, "--bind-address=" + host, "--secure-port=" + port, "--cert-dir=certificates",
		"--token-auth-file=tokens", "--service-account-issuer=https://throughline.invalid",
		"--service-account-key-file=key", "--service-account-signing-key-file=key",
		"--service-cluster-ip-range=" + strings.Join(ranges, ","),
		"--advertise-address=" + serviceCIDRs[0].Addr().Next().String(), "--endpoint-reconciler-type=none",
		// The journal and the reset read etcd, and a gate lists past versions.
		"--storage-media-type=application/json", "--etcd-compaction-interval=0",
		// These count on controllers and kubelets.
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,DefaultTolerationSeconds,Priority",
		// All clients are one user, who must not be throttled as one.
		"--enable-priority-and-fairness=false", "--max-requests-inflight=0", "--max-mutating-requests-inflight=0",
		"--allow-privileged",
	}, func() error {
		if err := kube.get("/readyz"); err != nil {
			return err
		}
		// The API's own Service leads nowhere. Proxies are told to leave it alone, or it would take room in their maps.
		label := []byte(`{"metadata": {"labels": {"service.kubernetes.io/service-proxy-name": "none"}}}`)
		_, err := kube.client.Resource(services).Namespace(metav1.NamespaceDefault).Patch(context.Background(), "kubernetes", types.MergePatchType, label, metav1.PatchOptions{})
		return errors.Join(err, s.hasSystemNamespaces())
	})
}

// hasSystemNamespaces keeps a namespace that comes late from being taken for a scenario's.
func (s *Server) hasSystemNamespaces() error {
	values, err := s.snapshot()
	for _, name := range []string{"default", "kube-system", "kube-public", "kube-node-lease"} {
		if err == nil && values["/registry/namespaces/"+name] == nil {
			err = fmt.Errorf("there is no namespace %s", name)
		}
	}
	return err
}

func (s *Server) writeCredentials() error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	text, err := keyutil.MarshalPrivateKeyToPEM(key)
	return errors.Join(err, os.WriteFile(filepath.Join(s.machine.State, "key"), text, 0o600),
		os.WriteFile(filepath.Join(s.machine.State, "tokens"), []byte(token+",throughline,1,system:masters\n"), 0o600))
}

func (s *Server) start(name string, args []string, unready func() error) error {
	path, err := Find(name)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	p := &program{name: name}
	command := sandbox.Command{Path: path, Args: append([]string{name}, args...), Dir: s.machine.State, Output: &p.output}
	if p.Process, err = s.machine.Start(command); err != nil {
		return err
	}
	s.programs = append(s.programs, p)
	if err := poll(unready, p.Done()); err != nil {
		return cmp.Or(s.Err(), fmt.Errorf("%s did not become ready: %w: %s", name, err, p.output.Tail(lastWords)))
	}
	return nil
}

// Err says which of the programs has ended, if one has.
func (s *Server) Err() error {
	for _, p := range s.programs {
		select {
		case <-p.Done():
			return fmt.Errorf("%s ended (%w): %s", p.name, cmp.Or(p.Wait(), errors.New("exit status 0")), p.output.Tail(lastWords))
		default:
		}
	}
	return nil
}

// Reset makes the API as good as fresh. It must have no client meanwhile.
func (s *Server) Reset() error {
	if err := s.reset(); err != nil {
		return cmp.Or(s.Err(), fmt.Errorf("reset the API: %w", err))
	}
	return nil
}
