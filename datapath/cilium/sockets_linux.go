package cilium

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"

	"github.com/vishvananda/netlink/nl"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

// socketID is the kernel's inet_diag_sockid.
type socketID struct {
	LocalPort, PeerPort be16
	Local, Peer         [16]byte
	Device              uint32
	Cookie              uint64
}

// diagRequest is the kernel's inet_diag_req_v2.
type diagRequest struct {
	Family, Protocol uint8
	_                [2]byte
	States           uint32
	ID               socketID
}

func (r diagRequest) Len() int { return binary.Size(r) }

func (r diagRequest) Serialize() []byte {
	data, _ := binary.Append(nil, binary.NativeEndian, r) // every field has a fixed size
	return data
}

// visitSockets aborts those connected UDP sockets of a network namespace that abort picks. One that has gone is no error.
func visitSockets(namespace string, abort func(socket) bool) error {
	ns, err := netns.GetFromPath(namespace)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = ns.Close() }()
	diag, err := nl.GetNetlinkSocketAt(ns, netns.None(), unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return err
	}
	defer diag.Close()
	handles := map[int]*nl.SocketHandle{unix.NETLINK_SOCK_DIAG: {Socket: diag}}
	ask := func(kind, flags int, id socketID) ([][]byte, error) {
		request := nl.NewNetlinkRequest(kind, flags)
		request.Sockets = handles
		request.AddData(diagRequest{Family: unix.AF_INET, Protocol: unix.IPPROTO_UDP, States: 1 << unix.BPF_TCP_ESTABLISHED, ID: id})
		return request.Execute(unix.NETLINK_SOCK_DIAG, 0)
	}
	answers, err := ask(nl.SOCK_DIAG_BY_FAMILY, unix.NLM_F_DUMP, socketID{})
	if err != nil {
		return fmt.Errorf("%w; listing them needs CONFIG_INET_UDP_DIAG", err)
	}
	for _, answer := range answers {
		var message struct {
			_  [4]byte
			ID socketID
		}
		if _, err := binary.Decode(answer, binary.NativeEndian, &message); err != nil {
			return err
		}
		id := message.ID
		if !abort(socket{id.Cookie, endpoint{[4]byte(id.Peer[:]), id.PeerPort}}) {
			continue
		}
		if _, err := ask(nl.SOCK_DESTROY, unix.NLM_F_ACK, id); err != nil && !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("%w; aborting one needs CONFIG_INET_DIAG_DESTROY", err)
		}
	}
	return nil
}
