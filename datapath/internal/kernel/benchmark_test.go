package kernel

import (
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/cilium/ebpf"

	"github.com/throughline/throughline/datapath/internal/plan"
)

// The kernel repeats a test run on the frame as the last run left it. So the
// backend here is the frontend itself, and every run does a full translation.
func BenchmarkEstablishedPacket(b *testing.B) {
	for _, f := range families {
		b.Run(fmt.Sprint("IPv", f), func(b *testing.B) {
			r := newRig(b, func(c *Config) { c.ManualClock = false })
			r.serve(f.vip(), entryOf(plan.Pool{Active: []plan.Backend{{Addr: f.vip()}}}))
			request := f.request(plan.TCP, 1000)
			r.exchange(podNet, request, r.pass(podNet, request))
			before := r.counters().Translated
			b.ResetTimer()
			_, err := r.programs.Ingress.Run(&ebpf.RunOptions{
				Data: request.with("A").frame(), Context: binary.NativeEndian.AppendUint32(make([]byte, ingressIndexAt), podNet), Repeat: uint32(b.N), Reset: b.ResetTimer,
			})
			b.StopTimer()
			if r.check(err); r.counters().Translated-before < uint64(b.N) {
				b.Fatal("not every run was translated")
			}
		})
	}
}
