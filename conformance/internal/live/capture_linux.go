package live

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"
	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/topology/network"
)

// captureMargin is how much traffic a capture has on either side of a moment.
const captureMargin = 250 * time.Millisecond

// AddCapture adds to the files the packets near the moments, if there are any, with one interface for each node's tap.
func AddCapture(files runner.Files, taps map[string]*network.Tap, began time.Time, moments []history.Time) {
	if len(moments) == 0 {
		return
	}
	network.Flush()
	if file, err := capture(taps, began, moments); err == nil {
		files["packets.pcapng"] = file
	} else {
		files["packets.txt"] = []byte("The capture failed: " + err.Error() + "\n")
	}
}

func capture(taps map[string]*network.Tap, began time.Time, moments []history.Time) ([]byte, error) {
	type captured struct {
		network.Packet
		node int
	}
	near := func(at time.Time) bool {
		return slices.ContainsFunc(moments, func(t history.Time) bool { return at.Sub(began.Add(t)).Abs() <= captureMargin })
	}
	var file bytes.Buffer
	var writer *pcapgo.NgWriter
	var packets []captured
	for i, name := range slices.Sorted(maps.Keys(taps)) {
		taken, err := taps[name].Packets(near)
		link := pcapgo.NgInterface{Name: "node " + name, LinkType: layers.LinkTypeLinuxSLL, TimestampResolution: 9}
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
