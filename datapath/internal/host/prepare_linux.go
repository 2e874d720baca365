package host

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

const ipv4Settings = "/proc/sys/net/ipv4/"

func setting(name string) string {
	value, _ := os.ReadFile(ipv4Settings + name)
	return strings.TrimSpace(string(value))
}

// Prepare lets the loopback device, and no other, take packets from the node's own addresses and from
// frontends, and route them. The programs send translated packets that way. It refuses a node that does not forward.
func Prepare() error {
	if setting("ip_forward") == "0" {
		return errors.New("the node forwards no packet, so no Service could work: set net.ipv4.ip_forward=1")
	}
	wanted := [][2]string{{"accept_local", "1"}, {"route_localnet", "1"}}
	// The greater of the two values counts, and 2 is loose.
	if max(setting("conf/all/rp_filter"), setting("conf/lo/rp_filter")) == "1" {
		wanted = append(wanted, [2]string{"rp_filter", "2"})
	}
	for _, w := range wanted {
		if name, value := w[0], w[1]; setting("conf/lo/"+name) != value {
			if err := os.WriteFile(ipv4Settings+"conf/lo/"+name, []byte(value+"\n"), 0); err != nil {
				return fmt.Errorf("set net.ipv4.conf.lo.%s=%s: %w", name, value, err)
			}
		}
	}
	return nil
}

// Memory returns the machine's in bytes, or zero if that is not known.
func Memory() uint64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info)
	return info.Totalram * uint64(info.Unit)
}
