package history

import (
	"net/netip"
	"sort"
	"time"

	"github.com/throughline/throughline/scenarios/timeline"
)

// Flow is a flow of the timeline, or a canary's, with everything that it sent.
type Flow struct {
	timeline.Flow
	Client netip.Addr     `json:"client"`
	Addr   netip.AddrPort `json:"addr"`
	// Canary marks the runner's own flows. Those that are also a Bystander go to no Service, and must never fail.
	Canary    bool `json:"canary,omitempty"`
	Bystander bool `json:"bystander,omitempty"`
	// Silences are the spans for which the timeline paused the flow.
	Silences []Pause `json:"silences,omitempty"`
	Start    Time    `json:"start"`
	End      Time    `json:"end"`
	// Marks are in order of time. A probe's index is its sequence number.
	Marks  []Mark  `json:"marks,omitempty"`
	Probes []Probe `json:"probes"`
}

// Mark is a moment from which a flow is held to the state of that moment:
// older versions of API objects no longer excuse what it sees.
type Mark struct {
	At Time `json:"at"`
	// Missed means that the deadline passed before the flow showed that state.
	Missed bool `json:"missed,omitempty"`
}

// MarkBefore returns the index of the last mark no later than t, or -1.
func (f *Flow) MarkBefore(t Time) int {
	return sort.Search(len(f.Marks), func(i int) bool { return f.Marks[i].At > t }) - 1
}

// Outcome is what a client saw of a probe.
type Outcome string

// The outcomes.
const (
	// Pending is still in flight. In a finished history, it was when its flow stopped.
	Pending Outcome = "pending"
	// Answered got its answer or, if it asked for none, arrived.
	Answered Outcome = "answered"
	// Refused met a reset or an ICMP error in place of a connection.
	Refused Outcome = "refused"
	// Reset had a connection, which was reset or closed.
	Reset Outcome = "reset"
	// Lost met silence.
	Lost Outcome = "lost"
)

// Probe is one request.
type Probe struct {
	Sent Time `json:"sent"`
	// Done is when the outcome was known.
	Done       Time    `json:"done"`
	Outcome    Outcome `json:"outcome"`
	SourcePort uint16  `json:"sport"`
	Size       int     `json:"size"`
	// Fresh means that the probe opened its socket.
	Fresh bool `json:"fresh,omitempty"`
	// Silence is how long the flow had sent nothing, for the first probe after a pause.
	Silence time.Duration `json:"silence,omitempty"`
	// Arrivals are the backends' own records of the probe. More than one is a duplicate.
	Arrivals []Arrival `json:"arrivals,omitempty"`

	// Entry is the node that the cloud's balancer sent the probe to, no later than Entered.
	Entry   string `json:"entry,omitempty"`
	Entered Time   `json:"entered,omitempty"`
	// Reentry is another node, to which the balancer sent a later copy of the probe's SYN, no later than Reentered.
	Reentry   string `json:"reentry,omitempty"`
	Reentered Time   `json:"reentered,omitempty"`

	// Overdue means that the probe was unanswered for long enough to expect silence.
	Overdue bool `json:"overdue,omitempty"`
	// Retransmitted means that TCP had to send the request again, and that the first copy never arrived.
	Retransmitted bool `json:"retransmitted,omitempty"`
	// Corrupt means that the request or the answer arrived with other bytes than were sent.
	Corrupt bool `json:"corrupt,omitempty"`
	// AnsweredTwice means that a second copy of the answer arrived.
	AnsweredTwice bool `json:"answeredTwice,omitempty"`
	// Unclosed means that the answer came, but that the end of the connection has not reached the other side.
	Unclosed bool `json:"unclosed,omitempty"`
	// AnswerFrom is set if the answer came from another address than the request went to.
	AnswerFrom netip.AddrPort `json:"answerFrom,omitzero"`
	// Status is the HTTP status of a health check, or of the answer to a request.
	Status int `json:"status,omitempty"`
	// Certificate is the common name of the one that a new TLS connection was shown.
	Certificate string `json:"certificate,omitempty"`
	// Defect says how a deliberately malformed packet was so.
	Defect string `json:"defect,omitempty"`
}

// Arrival is a backend's record of a probe.
type Arrival struct {
	At       Time              `json:"at"`
	Pod      string            `json:"pod"`
	Protocol timeline.Protocol `json:"protocol"`
	// Backend is the address that the probe arrived at, and Source the one that it seemed to come from.
	Backend netip.AddrPort `json:"backend"`
	Source  netip.AddrPort `json:"source"`
}
