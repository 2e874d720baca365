// Package timing compares the time that BPF programs take for a packet.
//
// The kernel runs each program again and again on one frame, behind a wrapper
// that restores the frame. The programs take turns in short rounds, so that the
// machine's other work meets them alike. Nothing is attached or sent.
package timing

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
)

// FrameSize is the length of every frame. It has room for TCP over IPv6.
const FrameSize = 80

// Subject is a tc or XDP program, and the path through it that is to be timed.
type Subject struct {
	Name    string
	Program *ebpf.Program
	// Attach is what the program was loaded for. The kernel wants the same of its wrapper.
	Attach ebpf.AttachType
	// Device is where a tc program's packets arrive, in the calling thread's network namespace.
	Device int
	Frame  []byte
	// Fresh counts the source port up with each packet. The frame must be IPv4 without options. Its checksum is not mended.
	Fresh bool

	// Verdict and CheckFrame judge the last packet of each round.
	Verdict    uint32
	CheckFrame func(out []byte) error
	// Confirm is told in the end how many packets there were, and checks that they all took the path.
	Confirm func(packets int) error
}

// Run puts one frame through the program with no wrapper, as for a handshake, and returns it as it came out.
func (s Subject) Run(frame []byte) ([]byte, error) {
	_, out, err := s.run(s.Program, ebpf.RunOptions{Data: frame})
	return out, err
}

func (s Subject) run(program *ebpf.Program, options ebpf.RunOptions) (uint32, []byte, error) {
	const ingressIndexAt = 36 // in struct __sk_buff, where ifindex follows it
	if s.Device != 0 {
		index := binary.NativeEndian.AppendUint32(nil, uint32(s.Device))
		options.Context = slices.Concat(make([]byte, ingressIndexAt), index, index)
	}
	options.DataOut = make([]byte, len(options.Data))
	verdict, err := program.Run(&options)
	return verdict, options.DataOut, err
}

// Times has, for each round, the nanoseconds that a packet took with its wrapper.
type Times []float64

// Median is the middle round's time.
func (t Times) Median() float64 {
	sorted := slices.Sorted(slices.Values(t))
	return (sorted[(len(t)-1)/2] + sorted[len(t)/2]) / 2
}

// Result is the outcome of a comparison.
type Result struct {
	// Subjects is in the order in which they were given.
	Subjects []Times
	// Wrapper is the time of a program that only returns: the kernel's loop, the restoring and the jump.
	Wrapper Times
}

// Compare times the subjects, which must be all tc or all XDP, in rounds of so many packets each.
func Compare(rounds, packets int, subjects ...Subject) (Result, error) {
	if rounds < 1 || packets < 1 || len(subjects) == 0 {
		return Result{}, fmt.Errorf("there is nothing to time in %d rounds of %d packets through %d programs", rounds, packets, len(subjects))
	}
	empty, err := emptyLike(subjects[0])
	if err != nil {
		return Result{}, err
	}
	defer func() { _ = empty.Program.Close() }() // nothing is buffered
	var all []*wrapped
	for _, s := range append(slices.Clip(subjects), empty) {
		w, err := wrap(s, packets)
		if err != nil {
			return Result{}, fmt.Errorf("%s: %w", s.Name, err)
		}
		defer w.Close()
		all = append(all, w)
	}
	runtime.GC() // so that none runs beside the rounds
	times := make([]Times, len(all))
	for round := range rounds {
		for turn := range all {
			// No subject always goes first.
			i := (round + turn) % len(all)
			ns, err := all[i].round()
			if err != nil {
				return Result{}, fmt.Errorf("%s: %w", all[i].Name, err)
			}
			times[i] = append(times[i], ns)
		}
	}
	for _, w := range all {
		if failed := w.Confirm(int(w.tally.Runs)); failed != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", w.Name, failed))
		}
	}
	if err != nil {
		return Result{}, err
	}
	return Result{Subjects: times[:len(subjects)], Wrapper: times[len(subjects)]}, nil
}

// emptyLike returns a subject that does nothing with the same packets.
func emptyLike(s Subject) (_ Subject, err error) {
	const verdict = 1
	s.Name, s.Verdict = "the empty program", verdict
	s.CheckFrame, s.Confirm = func([]byte) error { return nil }, func(int) error { return nil }
	s.Program, err = ebpf.NewProgram(&ebpf.ProgramSpec{
		Type: s.Program.Type(), AttachType: s.Attach, Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, verdict), asm.Return()},
	})
	if err != nil {
		return s, fmt.Errorf("load %s: %w", s.Name, err)
	}
	return s, nil
}

// Report gives a benchmark its metrics. The first subject is ours, and the second, if there is one, the peer.
//
// ours-ns, peer-ns and their ratio are medians less that of the wrapper, which is wrapper-ns. gross-ratio leaves it in both.
func (r Result) Report(b interface{ ReportMetric(float64, string) }) {
	ours, wrapper := r.Subjects[0].Median(), r.Wrapper.Median()
	b.ReportMetric(0, "ns/op") // hides it
	b.ReportMetric(ours-wrapper, "ours-ns")
	b.ReportMetric(wrapper, "wrapper-ns")
	if len(r.Subjects) > 1 {
		peer := r.Subjects[1].Median()
		b.ReportMetric(peer-wrapper, "peer-ns")
		b.ReportMetric((ours-wrapper)/(peer-wrapper), "ratio")
		b.ReportMetric(ours/peer, "gross-ratio")
	}
}
