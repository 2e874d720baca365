package cilium

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/cilium/ebpf"
)

// socket is a connected UDP socket.
type socket struct {
	cookie uint64
	peer   endpoint
}

// sockets aborts the connected UDP sockets whose peer is out of date. The socket
// programs choose a backend once, at connect, and leave this to an agent.
type sockets struct {
	namespaces string
	origins    *ebpf.Map
	table      *table
	// frontends has what each translated socket had named.
	frontends map[socket]socketRow
}

// note learns the frontends of the sockets that are open.
func (s *sockets) note() error { return s.visit(func(socket) bool { return false }) }

// abortStale ends the sockets whose backend has left, and those that named a frontend before it was written.
func (s *sockets) abortStale() error {
	return s.visit(func(open socket) bool {
		if frontend, translated := s.frontends[open]; translated {
			return !s.table.serves(frontend, open.peer)
		}
		key, exists := s.table.udpEntry(open.peer, external)
		// The programs leave an external IP untranslated on purpose.
		return exists && s.table.services.rows[key].Flags&flagExternalIP == 0
	})
}

func (s *sockets) visit(abort func(socket) bool) error {
	pods, err := os.ReadDir(s.namespaces)
	if err != nil {
		return fmt.Errorf("list the pods' network namespaces: %w", err)
	}
	paths := []string{"/proc/self/ns/net"}
	for _, pod := range pods {
		paths = append(paths, filepath.Join(s.namespaces, pod.Name()))
	}
	earlier := s.frontends
	s.frontends = map[socket]socketRow{}
	for _, path := range paths {
		failed := visitSockets(path, func(open socket) bool {
			var row socketRow
			if s.origins.Lookup(socketKey{Cookie: open.cookie, Backend: open.peer}, &row) == nil {
				s.frontends[open] = row
			} else if frontend, known := earlier[open]; known {
				s.frontends[open] = frontend
			}
			return abort(open)
		})
		if failed != nil {
			err = errors.Join(err, fmt.Errorf("the UDP sockets in %s: %w", path, failed))
		}
	}
	return err
}
