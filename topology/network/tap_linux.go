package network

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// snapLength covers the headers, and the start of a payload.
	snapLength = 160
	blockSize  = 64 << 10
	blockCount = 32
	// tapLimit bounds a tap's memory. The oldest packets give way.
	tapLimit = 64 << 20
	// A host's processes find the API on these ports.
	firstUntappedPort, lastUntappedPort = 6443, 6600
	// retireAfter is how long the kernel keeps a block that is not full to itself.
	retireAfter = 40 * time.Millisecond
)

// Packet is the start of an IP packet that passed one of a host's links.
type Packet struct {
	At     time.Time
	Length int
	Data   []byte
	// Leaving is false for a packet that arrived.
	Leaving bool
}

// Tap records what passes a host's links: arriving packets before tc sees them, and leaving ones after.
type Tap struct {
	mu     sync.Mutex
	ring   []byte
	next   int
	blocks [][]byte
	size   int
	ready  chan struct{}
	err    error
}

// Tap starts recording on a host, in the background, until the process ends.
func (n *Network) Tap(h *Host) (*Tap, error) {
	var fd int
	err := n.In(h, func() (err error) {
		fd, err = unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
		return os.NewSyscallError("packet socket", err)
	})
	if err != nil {
		return nil, err
	}
	t := &Tap{ready: make(chan struct{})}
	go func() {
		t.err = t.open(fd) // this waits for a grace period of the kernel's
		close(t.ready)
		for t.err == nil {
			time.Sleep(50 * time.Millisecond)
			t.drain()
		}
	}()
	return t, nil
}

func (t *Tap) open(fd int) (err error) {
	// On the loopback link, the API's traffic would swamp the rest. It is IPv4 without options, so its ports are at fixed places.
	const loadWord, loadHalf, jumpEqual, jumpAbove, jumpAtLeast, ret, linkIndex = 0x20, 0x28, 0x15, 0x25, 0x35, 0x06, 0xfffff008
	const sourcePort, destinationPort = 20, 22
	filter := []unix.SockFilter{
		{Code: loadWord, K: linkIndex}, {Code: jumpEqual, Jf: 7, K: 1},
		{Code: loadHalf, K: sourcePort}, {Code: jumpAtLeast, Jf: 1, K: firstUntappedPort}, {Code: jumpAbove, Jf: 3, K: lastUntappedPort},
		{Code: loadHalf, K: destinationPort}, {Code: jumpAtLeast, Jf: 2, K: firstUntappedPort}, {Code: jumpAbove, Jt: 1, K: lastUntappedPort},
		{Code: ret}, {Code: ret, K: snapLength},
	}
	err = errors.Join(
		unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}),
		unix.SetsockoptInt(fd, unix.SOL_PACKET, unix.PACKET_VERSION, unix.TPACKET_V3),
		unix.SetsockoptTpacketReq3(fd, unix.SOL_PACKET, unix.PACKET_RX_RING, &unix.TpacketReq3{
			Block_size: blockSize, Block_nr: blockCount, Frame_size: 512, Frame_nr: blockSize / 512 * blockCount, Retire_blk_tov: uint32(retireAfter.Milliseconds()),
		}))
	if err == nil {
		t.ring, err = unix.Mmap(fd, 0, blockSize*blockCount, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	}
	if err == nil {
		err = unix.Bind(fd, &unix.SockaddrLinklayer{Protocol: everyProtocol()})
	}
	if err != nil {
		return fmt.Errorf("capture packets: %w", err)
	}
	return nil
}

// everyProtocol is ETH_P_ALL in network order.
func everyProtocol() uint16 {
	return binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ALL))
}

func blockHeader(block []byte) *unix.TpacketHdrV1 {
	return (*unix.TpacketHdrV1)(unsafe.Pointer(&block[unsafe.Offsetof(unix.TpacketBlockDesc{}.Hdr)]))
}

// drain copies the blocks that the kernel has finished, and hands them back.
func (t *Tap) drain() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for range blockCount {
		block := t.ring[t.next*blockSize:][:blockSize]
		header := blockHeader(block)
		if atomic.LoadUint32(&header.Block_status)&unix.TP_STATUS_USER == 0 {
			return
		}
		t.blocks, t.size = append(t.blocks, append([]byte(nil), block[:header.Blk_len]...)), t.size+int(header.Blk_len)
		atomic.StoreUint32(&header.Block_status, unix.TP_STATUS_KERNEL)
		t.next = (t.next + 1) % blockCount
		for t.size > tapLimit {
			t.size, t.blocks[0], t.blocks = t.size-len(t.blocks[0]), nil, t.blocks[1:]
		}
	}
}

// Await returns once the tap records, or cannot.
func (t *Tap) Await() { <-t.ready }

// Flush waits until the packets so far can be read from every tap.
func Flush() { time.Sleep(2 * retireAfter) }

// Packets returns, in order, the recorded packets that want accepts.
func (t *Tap) Packets(want func(time.Time) bool) ([]Packet, error) {
	<-t.ready
	if t.err != nil {
		return nil, t.err
	}
	t.drain()
	t.mu.Lock()
	defer t.mu.Unlock()
	var packets []Packet
	for _, block := range t.blocks {
		header := blockHeader(block)
		offset := header.Offset_to_first_pkt
		for range header.Num_pkts {
			p := (*unix.Tpacket3Hdr)(unsafe.Pointer(&block[offset]))
			if at := time.Unix(int64(p.Sec), int64(p.Nsec)); want(at) {
				link := (*unix.RawSockaddrLinklayer)(unsafe.Pointer(&block[offset+unix.SizeofTpacket3Hdr]))
				packets = append(packets, Packet{
					At: at, Length: int(p.Len), Data: block[offset+uint32(p.Net):][:p.Snaplen], Leaving: link.Pkttype == unix.PACKET_OUTGOING,
				})
			}
			offset += p.Next_offset
		}
	}
	return packets, nil
}
