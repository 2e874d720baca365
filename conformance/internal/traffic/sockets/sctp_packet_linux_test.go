package sockets

import (
	"bytes"
	"testing"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
)

func TestSCTPPacketsAreWhatAnotherDecoderExpects(t *testing.T) {
	data := sctpPacket{from: 1, to: 2, tag: 3, chunk: chunkData, flags: wholeMessage, body: dataBody(7, []byte("hello"))}.encode()
	packet := gopacket.NewPacket(data, layers.LayerTypeSCTP, gopacket.Default)
	header, _ := packet.Layer(layers.LayerTypeSCTP).(*layers.SCTP)
	chunk, _ := packet.Layer(layers.LayerTypeSCTPData).(*layers.SCTPData)
	if header == nil || chunk == nil || header.VerificationTag != 3 || chunk.TSN != 7 || !chunk.BeginFragment || !chunk.EndFragment {
		t.Fatalf("decoded as %v", packet)
	}
	if _, ok := decodeSCTP(bytes.Clone(data)); !ok {
		t.Error("a sound packet was refused")
	}
	data[1]++ // a port rewritten without its checksum
	if _, ok := decodeSCTP(data); ok {
		t.Error("a wrong checksum was accepted")
	}
}
