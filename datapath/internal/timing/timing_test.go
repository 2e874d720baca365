package timing

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
)

var sent = Segment{From: netip.MustParseAddrPort("198.18.2.1:1000"), To: netip.MustParseAddrPort("198.18.16.1:80"), SYN: true}

// bump is a subject that adds one to the frame's last byte, which would add up if nothing restored it.
func bump(t *testing.T) Subject {
	const dataAt, dataEndAt = 76, 80 // in struct __sk_buff
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{Type: ebpf.SchedCLS, Instructions: asm.Instructions{
		asm.LoadMem(asm.R2, asm.R1, dataAt, asm.Word), asm.LoadMem(asm.R3, asm.R1, dataEndAt, asm.Word),
		asm.Add.Imm(asm.R2, FrameSize), asm.JGT.Reg(asm.R2, asm.R3, "end"),
		asm.LoadMem(asm.R3, asm.R2, -1, asm.Byte), asm.Add.Imm(asm.R3, 1), asm.StoreMem(asm.R2, -1, asm.R3, asm.Byte),
		asm.Mov.Imm(asm.R0, 2).WithSymbol("end"), asm.Return(),
	}})
	if err != nil {
		t.Fatalf("%v (this test needs root)", err)
	}
	t.Cleanup(func() { _ = program.Close() })
	frame, err := sent.Frame(make(net.HardwareAddr, 6))
	if err != nil {
		t.Fatal(err)
	}
	return Subject{
		Name: "bump", Program: program, Frame: frame, Verdict: 2, Confirm: func(int) error { return nil },
		CheckFrame: func(out []byte) error {
			if last := out[FrameSize-1]; last != 1 {
				return fmt.Errorf("the last byte is %d", last)
			}
			return nil
		},
	}
}

func TestEveryRunGetsTheFrameAsItWasOrWithAFreshPort(t *testing.T) {
	same, fresh := bump(t), bump(t)
	var last Segment
	fresh.Fresh = true
	fresh.CheckFrame = func(out []byte) (err error) {
		last, err = Parse(out)
		return errors.Join(err, same.CheckFrame(out))
	}
	fresh.Confirm = func(packets int) error {
		if packets < 3*10 || int(last.From.Port()-sent.From.Port()) != packets {
			return fmt.Errorf("the last of %d packets was %v", packets, last)
		}
		return nil
	}
	if result, err := Compare(3, 10, same, fresh); err != nil || len(result.Subjects[1]) != 3 || result.Wrapper.Median() <= 0 {
		t.Errorf("got %v and %v", result, err)
	}
}

func TestAWrongPathGivesNoFigure(t *testing.T) {
	for cause, spoil := range map[string]func(*Subject){
		"bump: its frame has 60 bytes, not 80": func(s *Subject) { s.Frame = s.Frame[:60] },
		"bump: its verdict is 2, not 7":        func(s *Subject) { s.Verdict = 7 },
		"bump: the last byte is 6":             func(s *Subject) { s.Frame[FrameSize-1] = 5 },
		"bump: no hits":                        func(s *Subject) { s.Confirm = func(int) error { return errors.New("no hits") } },
	} {
		s := bump(t)
		spoil(&s)
		if result, err := Compare(1, 10, s); err == nil || !strings.Contains(err.Error(), cause) || result.Subjects != nil {
			t.Errorf("got %v and %v, want an error with %q", result, err, cause)
		}
	}
}

type metrics map[string]float64

func (m metrics) ReportMetric(value float64, unit string) { m[unit] = value }

func TestTheWrapperComesOffBothSides(t *testing.T) {
	ours, peer, wrapper := Times{900, 40, 50}, Times{100, 120}, Times{30}
	alone, beside := metrics{}, metrics{}
	Result{[]Times{ours}, wrapper}.Report(alone)
	Result{[]Times{ours, peer}, wrapper}.Report(beside)
	want := metrics{"ns/op": 0, "ours-ns": 20, "wrapper-ns": 30}
	if !maps.Equal(alone, want) {
		t.Errorf("with no peer, got %v", alone)
	}
	maps.Copy(want, metrics{"peer-ns": 80, "ratio": 0.25, "gross-ratio": 50.0 / 110})
	if !maps.Equal(beside, want) {
		t.Errorf("with a peer, got %v", beside)
	}
}
