package timeline

import (
	"cmp"
	"fmt"
	"time"
)

// Flow is a stream of numbered probes from one host to one address.
type Flow struct {
	Name string `json:"name"`
	// From names a pod, a node or an outside host.
	From string      `json:"from"`
	To   Destination `json:"to"`
	Mode Mode        `json:"mode"`
	// Sizes are payload sizes, used in turn. Empty means MinSize.
	Sizes []int `json:"sizes,omitempty"`
	// SourcePort fixes the client's port. Zero gives each socket one that the host has not used.
	SourcePort uint16 `json:"sourcePort,omitempty"`
	// NoChecksum sends IPv4 UDP with a zero checksum.
	NoChecksum bool `json:"noChecksum,omitempty"`
	// Options adds IPv4 options, or IPv6 hop-by-hop and destination options.
	Options bool `json:"options,omitempty"`
	// Reordered sends the fragments of each datagram in another order.
	Reordered bool `json:"reordered,omitempty"`
	// HalfClose ends each new TCP connection's sending side after its probe. The backend answers only once it has seen that.
	HalfClose bool `json:"halfClose,omitempty"`
	// HTTP is for a Gateway's HTTP listener. A held flow then sends all its requests over one connection.
	HTTP *Request `json:"http,omitempty"`
	// ServerName makes each connection speak TLS, to a Gateway's HTTPS listener or, without HTTP, to its TLS listener.
	ServerName string `json:"serverName,omitempty"`
	// Ending says how each new TCP connection ends after its answer. The probe is done only once the other end has seen that.
	Ending Ending `json:"ending,omitempty"`
	// ServerFirst makes the backend speak first when the flow resumes after a pause.
	ServerFirst bool `json:"serverFirst,omitempty"`
	// Bulk is how many bytes a held TCP connection transfers in each direction when it opens.
	Bulk int `json:"bulk,omitempty"`
	// Strays makes both ends of a held TCP connection also send repeated, late and out-of-window segments.
	Strays bool `json:"strays,omitempty"`
	// Sample is how many probes are sent in each new state, where a few are not enough.
	Sample int `json:"sample,omitempty"`
}

// Ending is a way in which a TCP connection ends.
type Ending string

// The endings. After a half-close, the client still sends, and the backend must receive that.
const (
	ClientCloses     Ending = "client-closes"
	ClientResets     Ending = "client-resets"
	ServerCloses     Ending = "server-closes"
	ServerResets     Ending = "server-resets"
	ServerHalfCloses Ending = "server-half-closes"
)

// Endings lists them all.
func Endings() []Ending {
	return []Ending{ClientCloses, ClientResets, ServerCloses, ServerResets, ServerHalfCloses}
}

// UDPSilence is the longest pause after which a UDP flow is still owed its backend. Linux's conntrack forgets one after 30 seconds.
const UDPSilence = 25 * time.Second

// The bounds of a probe's payload, in bytes.
const (
	MinSize = 48
	MaxSize = 60000
)

// Mode is how a flow uses sockets.
type Mode string

// The modes. The last four are for UDP only.
const (
	// Held keeps one connection, or one connected UDP socket, and opens another if it breaks.
	Held Mode = "held"
	// New opens a connection for every probe.
	New Mode = "new"
	// Unconnected keeps one socket, and checks where answers come from.
	Unconnected Mode = "unconnected"
	// OneWay keeps one socket and asks for no answers. It is judged at the backend.
	OneWay Mode = "one-way"
	// OneShot sends each datagram from a new socket, and asks for no answer.
	OneShot Mode = "one-shot"
	// Malformed sends truncated and inconsistent packets among sound ones, one way.
	Malformed Mode = "malformed"
)

// Destination is an address and port, named by what it belongs to.
type Destination struct {
	Via Exposure `json:"via"`
	// Service is empty for a host port, for a Pod that is reached directly, and for the health check of the proxy itself.
	Service string `json:"service,omitempty"`
	Pod     string `json:"pod,omitempty"`
	// Node and Address pick the address of a node port, a health check or a host port.
	Node    string      `json:"node,omitempty"`
	Address NodeAddress `json:"address,omitempty"`

	Family   Family   `json:"family"`
	Protocol Protocol `json:"protocol"`
	// Port is the Service's port, also where its node port is meant. The
	// Service need not declare it under Protocol.
	Port uint16 `json:"port,omitempty"`
}

// String names the destination for people, as in "dns:53/UDP@NodePort(a)".
func (d Destination) String() string {
	text := fmt.Sprintf("%s:%d/%s", d.Service+d.Pod, d.Port, d.Protocol)
	if d.Via == HealthCheck {
		text = cmp.Or(d.Service, "proxy")
	}
	if d.Family == IPv6 {
		text += "6"
	}
	if d.Via != ClusterIP {
		text += "@" + string(d.Via)
	}
	switch {
	case d.Address != "" && d.Address != Primary:
		text += "(" + d.Node + " " + string(d.Address) + ")"
	case d.Node != "":
		text += "(" + d.Node + ")"
	}
	return text
}

// Fresh reports whether every probe of the flow is a new connection.
func (f Flow) Fresh() bool { return f.Mode == New || f.Mode == OneShot || f.Mode == Malformed }

// Answered reports whether the flow's probes ask for answers.
func (f Flow) Answered() bool { return f.Mode != OneWay && f.Mode != OneShot && f.Mode != Malformed }
