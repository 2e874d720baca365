package netns

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"
	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/runner"
	"github.com/throughline/throughline/topology/network"
)

// captureMargin is how much traffic a capture has on either side of a moment.
const captureMargin = 250 * time.Millisecond

// watched returns the nodes of which evidence is kept beyond their logs.
func (w *world) watched() []*node {
	var nodes []*node
	for _, name := range w.job.Timeline.Nodes {
		if n := w.nodes[name]; n.tap != nil {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// dumpState writes down each target's state. A dump that fails says so in its place.
func (w *world) dumpState(when string) {
	waits := map[string]func() (string, error){}
	for _, n := range w.watched() {
		if !n.gone && len(n.build.Dump) > 0 {
			waits[fmt.Sprintf("state-%s-%s.txt", n.Name, when)] = n.beginHook(n.build.Dump, nil)
		}
	}
	for name, wait := range waits {
		output, err := wait()
		if err != nil {
			output = err.Error()
		}
		w.dumps[name] = []byte(output)
	}
}

func (w *world) evidence(wanted runner.Wanted) runner.Files {
	files := runner.Files{}
	if wanted.State {
		w.dumpState("after")
		files = w.dumps
	}
	for name, n := range w.nodes {
		files["target-"+name+".log"] = []byte(n.log.String())
	}
	if len(wanted.Around) > 0 {
		if capture, err := w.capture(wanted.Around); err == nil {
			files["packets.pcapng"] = capture
		} else {
			files["packets.txt"] = []byte("The capture failed: " + err.Error() + "\n")
		}
	}
	return files
}

// capture returns a pcapng file with one interface for each node.
func (w *world) capture(moments []history.Time) ([]byte, error) {
	type captured struct {
		network.Packet
		node int
	}
	near := func(at time.Time) bool {
		return slices.ContainsFunc(moments, func(t history.Time) bool { return at.Sub(w.began.Add(t)).Abs() <= captureMargin })
	}
	var file bytes.Buffer
	var writer *pcapgo.NgWriter
	var packets []captured
	for i, n := range w.watched() {
		taken, err := n.tap.Packets(near)
		link := pcapgo.NgInterface{Name: "node " + n.Name, LinkType: layers.LinkTypeLinuxSLL, TimestampResolution: 9}
		if err == nil && writer == nil {
			writer, err = pcapgo.NewNgWriterInterface(&file, link, pcapgo.NgWriterOptions{SectionInfo: pcapgo.NgSectionInfo{Application: "throughline"}})
		} else if err == nil {
			_, err = writer.AddInterface(link)
		}
		if err != nil {
			return nil, err
		}
		for _, p := range taken {
			packets = append(packets, captured{p, i})
		}
	}
	slices.SortStableFunc(packets, func(a, b captured) int { return a.At.Compare(b.At) })
	var err error
	for _, p := range packets {
		data := cooked(p.Packet)
		info := gopacket.CaptureInfo{Timestamp: p.At, CaptureLength: len(data), Length: len(data) + max(p.Length-len(p.Data), 0), InterfaceIndex: p.node}
		err = errors.Join(err, writer.WritePacket(info, data))
	}
	err = errors.Join(err, writer.Flush())
	return file.Bytes(), err
}

// cooked puts Linux's pseudo-header before a packet, which gives its direction and family.
func cooked(p network.Packet) []byte {
	var header [16]byte
	if p.Leaving {
		header[1] = byte(layers.LinuxSLLPacketTypeOutgoing)
	}
	family := layers.EthernetTypeIPv4
	if len(p.Data) > 0 && p.Data[0]>>4 == 6 {
		family = layers.EthernetTypeIPv6
	}
	binary.BigEndian.PutUint16(header[2:], unix.ARPHRD_ETHER)
	binary.BigEndian.PutUint16(header[14:], uint16(family))
	return append(header[:], p.Data...)
}
