package netns

// Need is something that a run needs of the kernel.
type Need string

// The needs.
const (
	// Namespaces stands for all that the tier itself needs, with IPv4.
	Namespaces Need = "namespaces"
	IPv6       Need = "IPv6"
	BPF        Need = "BPF"
	TC         Need = "tcx or clsact"
	TCX        Need = "tcx"
	Conntrack  Need = "connection tracking"
	Nftables   Need = "nftables"
	IPVS       Need = "IPVS"
)

// Finding says whether a need is met.
type Finding struct {
	Need Need
	// Problem is empty if it is. Otherwise it gives the cause and the remedy.
	Problem string
}

// Needs lists those that a target can have.
func Needs() []Need { return []Need{BPF, TC, TCX, Conntrack, Nftables, IPVS} }
