package objects

import (
	"fmt"
	"net/netip"
	"regexp"

	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/topology/network"
)

// lastExternalIP is where addresses of no host are handed out from, downwards. Services take theirs from the bottom.
const lastExternalIP = 4000

var addressVariable = regexp.MustCompile(`\$\((address\.([a-z0-9-]+)\.(IPv4|IPv6))\)`)

// address returns an external IP that belongs to no host and no Service, and is the same whenever the name is.
func (b *Book) address(name string, family timeline.Family) (netip.Addr, error) {
	if b.addresses[name] == 0 {
		if len(b.addresses)+b.allocated >= lastExternalIP {
			return netip.Addr{}, fmt.Errorf("the address plan has room for %d Services and further addresses", lastExternalIP)
		}
		b.addresses[name] = lastExternalIP - len(b.addresses)
	}
	return network.ExternalIPs.Addr(FamilyIndex(family), b.addresses[name]), nil
}

// reserve adds each $(address.NAME.IPv4) and $(address.NAME.IPv6) that the object refers to.
func (b *Book) reserve(object string, variables map[string]string) error {
	for _, match := range addressVariable.FindAllStringSubmatch(object, -1) {
		addr, err := b.address(match[2], timeline.Family(match[3]))
		if err != nil {
			return err
		}
		variables[match[1]] = addr.String()
	}
	return nil
}
