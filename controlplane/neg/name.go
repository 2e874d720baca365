package neg

import "crypto/sha256"

// The room that a name of 63 characters has for the namespace and the Service together.
const (
	nameRoom       = 39
	subnetNameRoom = 32
)

// namer names cloud resources as kubernetes/ingress-gce does. It is the hash of the cluster's ID.
type namer string

func newNamer(clusterID string) namer { return namer(shortHash(clusterID, 8)) }

// prefix begins every name of this cluster.
func (n namer) prefix() string { return "k8s2-" + string(n) + "-" }

// name names a Service's group in a subnet. That of the default subnet, which
// is "", is also the name of its balancer.
func (n namer) name(namespace, service, subnet string) string {
	room, suffix := nameRoom, shortHash(string(n)+";"+namespace+";"+service, 8)
	if subnet != "" {
		room, suffix = subnetNameRoom, shortHash(subnet, 6)+"-"+suffix
	}
	if total := len(namespace) + len(service); total > room {
		// Each gives up its share of the excess. The namespace gains from the rounding.
		excess := total - room
		keep := len(namespace) - len(namespace)*excess/total
		namespace, service = namespace[:keep], service[:room-keep]
	}
	return n.prefix() + namespace + "-" + service + "-" + suffix
}

func shortHash(text string, length int) string {
	const digits = "0123456789abcdefghijklmnopqrstuvwxyz"
	sum := sha256.Sum256([]byte(text))
	for i := range length {
		sum[i] = digits[int(sum[i])%len(digits)]
	}
	return string(sum[:length])
}
