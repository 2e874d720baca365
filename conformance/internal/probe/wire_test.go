package probe

import (
	"bytes"
	"testing"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"pgregory.net/rapid"

	"github.com/throughline/throughline/internal/seeded"
	"github.com/throughline/throughline/scenarios/timeline"
)

func TestAnyChangedBitOrLengthIsNoticed(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		m := message{
			flow: rapid.IntRange(0, 1<<20).Draw(t, "flow"), seq: rapid.IntRange(0, 1<<20).Draw(t, "seq"),
			size: rapid.IntRange(timeline.MinSize, 3000).Draw(t, "size"), kind: request, intact: true,
		}
		payload := m.encode(make([]byte, m.size))
		if got, ok := decode(payload); !ok || got != m {
			t.Fatalf("decoded %+v", got)
		}
		cut := rapid.IntRange(0, m.size-1).Draw(t, "cut")
		if got, _ := decode(payload[:cut]); got.intact || nextMessage(payload[:cut]) != nil {
			t.Fatalf("the first %d bytes passed for the whole", cut)
		}
		if !bytes.Equal(nextMessage(append(bytes.Clone(payload), payload...)), payload) {
			t.Fatal("a stream was split in the wrong place")
		}
		payload[cut] ^= 1 << rapid.IntRange(0, 7).Draw(t, "bit")
		if got, _ := decode(payload); got.intact {
			t.Fatalf("a change to byte %d went unnoticed", cut)
		}
	})
}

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
