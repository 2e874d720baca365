// Package hook attaches tc programs to network devices so that they outlive the
// process: with pinned tcx links, or with clsact filters on a kernel that has no
// tcx. Either way a program replaces the last one in a single step, and returns
// -1 to pass a packet on to the next.
package hook

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/cilium/ebpf"
)

// Side is the direction of the packets that a program sees.
type Side string

// The sides of a device.
const (
	Ingress Side = "ingress"
	Egress  Side = "egress"
)

// Rank orders the programs on one side of a device, whichever is attached first.
type Rank string

// The ranks, in the order in which their programs run.
const (
	Proxy      Rank = ""
	AfterProxy Rank = "after"
)

// Hooks are the attachments of one rank, to devices of the caller's network namespace.
type Hooks struct {
	// Folder is on a BPF file system, and holds an entry for each attachment. All ranks share it.
	Folder string
	Rank   Rank
}

// point is the place of one program.
type point struct {
	index int
	side  Side
	rank  Rank
}

// name is part of the pinned state's format.
func (p point) name() string {
	return strings.TrimSuffix(fmt.Sprintf("%d-%s-%s", p.index, p.side, p.rank), "-")
}

func pointNamed(name string) (p point, ok bool) {
	number, rest, _ := strings.Cut(name, "-")
	side, rank, _ := strings.Cut(rest, "-")
	index, err := strconv.Atoi(number)
	return point{index, Side(side), Rank(rank)}, err == nil
}

// Attach makes one side of a device run the program. A device that has just vanished is no error.
func (h Hooks) Attach(index int, side Side, program *ebpf.Program) error {
	f, p := folder(h.Folder), point{index, side, h.Rank}
	err := ebpf.ErrNotSupported
	if !f.usesClsact() {
		err = f.attachLink(p, program)
	}
	if errors.Is(err, ebpf.ErrNotSupported) {
		err = f.attachFilter(p, program)
	}
	if errors.Is(err, syscall.ENODEV) {
		return nil
	}
	return err
}

// DetachIf removes the rank's programs from the devices, by index, that are unwanted or gone.
func (h Hooks) DetachIf(unwanted func(index int) bool) error {
	return folder(h.Folder).detachIf(func(p point) bool { return p.rank == h.Rank && unwanted(p.index) })
}

// DetachAll removes the programs of every rank.
func DetachAll(path string) error {
	return folder(path).detachIf(func(point) bool { return true })
}

// UseClsact makes the folder's attachments clsact filters, even if the kernel has tcx.
// A folder keeps to one mechanism, because no step from one to the other is atomic.
func UseClsact(path string) error {
	f := folder(path)
	if f.usesClsact() {
		return nil
	}
	if points, err := f.points(); err != nil {
		return err
	} else if len(points) > 0 {
		return errors.New("the programs are attached with tcx, and can move to clsact only after `agent cleanup`")
	}
	return f.claimForClsact()
}

// folder records attachments: a tcx link by its pin, and a clsact filter by a symbolic link.
type folder string

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

// clsactMark is there if the folder uses clsact. It is a symbolic link that names the network namespace.
const clsactMark = "clsact"

func (f folder) usesClsact() bool {
	_, err := os.Lstat(f.path(clsactMark))
	return err == nil
}

func (f folder) points() (points []point, err error) {
	entries, err := os.ReadDir(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if p, ok := pointNamed(entry.Name()); ok {
			points = append(points, p)
		}
	}
	return points, err
}

func (f folder) detachIf(unwanted func(point) bool) error {
	detach := f.detachLink
	if f.usesClsact() {
		detach = f.detachFilter
	}
	points, err := f.points()
	for _, p := range points {
		if unwanted(p) {
			if failed := detach(p); failed != nil && err == nil {
				err = failed
			}
		}
	}
	return err
}
