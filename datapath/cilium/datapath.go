package cilium

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/throughline/throughline/datapath/internal/kernel"
	"github.com/throughline/throughline/datapath/internal/plan"
)

// config is what one node's driver is told.
type config struct {
	objects, device string
	rules           Rules
	// snat is compiled into the objects. Other nodes route routed to this one.
	snat, routed netip.Addr
	// namespaces is a folder with a file for each pod's network namespace.
	bpffs, cgroup, namespaces string
}

// The folders of pins.
const (
	mapPins  = "maps"
	linkPins = "links"
	callPins = "calls"
)

func pinned(bpffs, folder string) string { return filepath.Join(bpffs, "throughline-cilium", folder) }

// datapath is a pair of objects as an agent.Datapath.
type datapath struct {
	config  config
	objects objects
	loaded  *loaded
	scopes  scopes
	sockets sockets
	uplink  int
}

// open adopts or creates the maps and loads the programs. Packets meet them during the first Sync.
func open(c config, log *slog.Logger) (d *datapath, err error) {
	uplink, err := net.InterfaceByName(c.device)
	if err != nil {
		return nil, fmt.Errorf("the device %s: %w", c.device, err)
	}
	d = &datapath{config: c, uplink: uplink.Index}
	if d.objects, err = readObjects(c.objects); err != nil {
		return nil, err
	}
	for _, folder := range []string{mapPins, linkPins, callPins} {
		if err := os.MkdirAll(pinned(c.bpffs, folder), 0o700); err != nil {
			return nil, err
		}
	}
	if d.loaded, err = d.objects.load(pinned(c.bpffs, mapPins), d.uplink, log); err != nil {
		return nil, err
	}
	table, err := openTable(&d.loaded.maps, c.rules == Migrate)
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	d.scopes = scopes{table: table, keying: keyings[c.rules], activate: d.activate, claims: map[string][]plan.Claim{}}
	d.sockets = sockets{namespaces: c.namespaces, origins: d.loaded.maps.open[socketsMap], table: table}
	return d, nil
}

func (d *datapath) Set(source string, claims []plan.Claim) { d.scopes.set(source, claims) }

func (d *datapath) Sync() ([]plan.Failure, error) {
	// The programs forget where a socket came from once its Service has gone.
	noted := d.sockets.note()
	failures, err := d.scopes.sync()
	if err == nil {
		err = d.scopes.table.sweep(awaitPrograms)
	}
	if err == nil {
		err = d.sockets.abortStale()
	}
	return failures, errors.Join(noted, err)
}

func (d *datapath) SetNode(node kernel.Node) error {
	own := slices.DeleteFunc(slices.Clone(node.Addresses), func(a netip.Addr) bool { return !a.Is4() || a.IsLoopback() })
	err := d.scopes.setAddresses(own)
	if identities := d.loaded.maps.open[identitiesMap]; identities != nil {
		row := make([]byte, identities.ValueSize())
		row[0] = hostIdentity
		for _, addr := range own {
			err = errors.Join(err, identities.Put(identityKey{Bits: 32 + 32, Family: familyIPv4, Address: addr.As4()}, row))
		}
	}
	return err
}

// activate makes these objects' programs the running ones.
func (d *datapath) activate() error {
	release, err := pinCalls(pinned(d.config.bpffs, callPins), d.loaded.calls)
	if err != nil {
		return fmt.Errorf("pin the tail calls: %w", err)
	}
	h, programs := hooks{dir: pinned(d.config.bpffs, linkPins)}, d.loaded.host.Programs
	ingress, egress := programs[d.objects.host.entries[0]], programs[d.objects.host.entries[1]]
	err = errors.Join(h.onDevice("egress", egress, d.uplink, ebpf.AttachTCXEgress), h.onDevice("ingress", ingress, d.uplink, ebpf.AttachTCXIngress))
	if err == nil && !slices.Contains(d.scopes.table.own, d.config.snat) {
		err = h.relay(d.uplink, d.config.snat, d.config.routed)
	}
	for _, name := range d.objects.socket.entries {
		err = errors.Join(err, h.onCgroup(name, d.loaded.socket.Programs[name], d.config.cgroup, d.objects.socket.Programs[name].AttachType))
	}
	if err != nil {
		return err
	}
	return errors.Join(h.dropOthers(), release())
}

// Upkeep has nothing to do: the maps of flows evict by themselves.
func (*datapath) Upkeep(func(string, error)) (refusing bool) { return false }

func (*datapath) Serves() bool { return true }

func (*datapath) Metrics() *prometheus.Registry { return prometheus.NewRegistry() }

func (d *datapath) Close() error {
	d.loaded.close()
	return nil
}
