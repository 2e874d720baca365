package timing

//go:generate go tool bpf2go -cc clang-19 -strip llvm-strip-19 -target bpfel wrapper bpf/wrapper.c -- -mcpu=v3 -nostdinc -fno-strict-aliasing -Wall -Wextra -Werror

import (
	"errors"
	"fmt"

	"github.com/cilium/ebpf"
)

// wrapped is a subject behind its own wrapper.
type wrapped struct {
	Subject
	*ebpf.Collection
	entry *ebpf.Program
	runs  uint32
	tally wrapperTally
}

// wrap prepares rounds that each time the given number of packets.
func wrap(s Subject, packets int) (*wrapped, error) {
	if len(s.Frame) != FrameSize {
		return nil, fmt.Errorf("its frame has %d bytes, not %d", len(s.Frame), FrameSize)
	}
	spec, err := loadWrapper()
	if err != nil {
		return nil, err
	}
	name := wrapperProgWrapTc
	if s.Program.Type() == ebpf.XDP {
		name = wrapperProgWrapXdp
	}
	spec.Programs[name].AttachType = s.Attach
	spec.Programs = map[string]*ebpf.ProgramSpec{name: spec.Programs[name]}
	w := &wrapped{Subject: s, runs: uint32(packets) + 1}
	if err := errors.Join(spec.Variables[wrapperVarFrame].Set(s.Frame), spec.Variables[wrapperVarFresh].Set(s.Fresh),
		spec.Variables[wrapperVarRoundRuns].Set(w.runs)); err != nil {
		return nil, err
	}
	if w.Collection, err = ebpf.NewCollection(spec); err != nil {
		return nil, fmt.Errorf("load its wrapper: %w", err)
	}
	w.entry = w.Programs[name]
	if err := w.Maps[wrapperMapSubject].Put(uint32(0), s.Program); err != nil {
		w.Close()
		return nil, fmt.Errorf("put it behind its wrapper: %w", err)
	}
	return w, nil
}

// round returns the nanoseconds that a packet took.
func (w *wrapped) round() (float64, error) {
	tally := w.Variables[wrapperVarTally]
	var failed error
	begin := func() {
		failed = errors.Join(failed, tally.Get(&w.tally))
		w.tally.Turn = 0
		failed = errors.Join(failed, tally.Set(w.tally))
	}
	begin()
	// The library begins again if a signal interrupts the kernel.
	verdict, out, err := w.run(w.entry, ebpf.RunOptions{Data: w.Frame, Repeat: w.runs, Reset: begin})
	if err := errors.Join(err, failed, tally.Get(&w.tally)); err != nil {
		return 0, err
	}
	if w.tally.Missed > 0 {
		return 0, fmt.Errorf("%d packets did not reach it", w.tally.Missed)
	}
	if verdict != w.Verdict {
		return 0, fmt.Errorf("its verdict is %d, not %d", verdict, w.Verdict)
	}
	return float64(w.tally.Ended-w.tally.Started) / float64(w.runs-1), w.CheckFrame(out)
}
