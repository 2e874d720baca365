package network

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

// overflows are the counters of packets that reached a host and found no room in its sockets.
var overflows = []string{"UdpRcvbufErrors", "UdpMemErrors", "Udp6RcvbufErrors", "Udp6MemErrors", "TcpExtListenOverflows", "TcpExtTCPBacklogDrop"}

// Drops lists the packets that a host dropped for want of room, each as "COUNTER N".
func (n *Network) Drops(h *Host) ([]string, error) {
	var drops []string
	err := n.In(h, func() error {
		for _, file := range []string{"snmp", "netstat", "snmp6"}[:1+n.Families] {
			text, err := os.ReadFile("/proc/thread-self/net/" + file)
			if err != nil {
				return err
			}
			drops = append(drops, overflowsIn(string(text))...)
		}
		return nil
	})
	return drops, err
}

// overflowsIn reads both of the kernel's layouts: "NAME VALUE" lines, and pairs
// of lines that give a group's names and then its values.
func overflowsIn(text string) []string {
	var found, names []string
	note := func(name, value string) {
		if value != "0" && slices.Contains(overflows, name) {
			found = append(found, fmt.Sprint(name, " ", value))
		}
	}
	for line := range strings.Lines(text) {
		switch fields := strings.Fields(line); {
		case len(fields) < 2:
		case !strings.HasSuffix(fields[0], ":"):
			note(fields[0], fields[1])
		case len(names) == len(fields) && names[0] == fields[0]:
			for i := range fields {
				note(strings.TrimSuffix(names[0], ":")+names[i], fields[i])
			}
			names = nil
		default:
			names = fields
		}
	}
	return found
}
