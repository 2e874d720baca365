package timeline

// Promise is one named guarantee of a load balancer.
type Promise string

// The promises.
const (
	Continuity   Promise = "continuity"
	Separation   Promise = "separation"
	Membership   Promise = "membership"
	Availability Promise = "availability"
	Convergence  Promise = "convergence"
	Affinity     Promise = "affinity"
	Source       Promise = "source"
	Integrity    Promise = "integrity"
	Isolation    Promise = "isolation"
	Economy      Promise = "economy"
)

// Promises lists every promise.
func Promises() []Promise {
	return []Promise{Continuity, Separation, Membership, Availability, Convergence, Affinity, Source, Integrity, Isolation, Economy}
}
