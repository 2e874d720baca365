package traffic

import (
	"bytes"
	"testing"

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
		if got, _ := decode(payload[:cut]); got.intact || NextPayload(payload[:cut]) != nil {
			t.Fatalf("the first %d bytes passed for the whole", cut)
		}
		if !bytes.Equal(NextPayload(append(bytes.Clone(payload), payload...)), payload) {
			t.Fatal("a stream was split in the wrong place")
		}
		payload[cut] ^= 1 << rapid.IntRange(0, 7).Draw(t, "bit")
		if got, _ := decode(payload); got.intact {
			t.Fatalf("a change to byte %d went unnoticed", cut)
		}
	})
}
