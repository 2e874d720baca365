package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"log"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/topology/sandbox"
)

// outageVariable makes the test binary a target: the native agent, except that its restart on node a causes an outage of this length.
const outageVariable = "THROUGHLINE_TEST_OUTAGE"

func init() {
	length, err := time.ParseDuration(os.Getenv(outageVariable))
	if err != nil {
		return
	}
	if os.Getenv("NODE_NAME") == "a" && errors.Is(os.Mkdir(filepath.Join(os.Getenv("STATE_DIR"), "started"), 0o755), fs.ErrExist) {
		if err := dropEverything(length); err != nil {
			log.Fatal(err)
		}
	}
	log.Fatal(syscall.Exec(sandbox.Self, []string{runner.AgentRole}, os.Environ()))
}

// dropEverything drops what enters the node, from a random moment on. The program
// reads the clock itself, so no delay of this process can make the outage longer.
func dropEverything(length time.Duration) error {
	const lead, passOn, drop = 100 * time.Millisecond, -1, 2
	var now unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &now); err != nil {
		return err
	}
	wait := lead + rand.N(lead)
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{Type: ebpf.SchedCLS, License: "Dual BSD/GPL", Instructions: asm.Instructions{
		asm.FnKtimeGetNs.Call(),
		asm.LoadImm(asm.R1, now.Nano()+int64(wait), asm.DWord),
		asm.Sub.Reg(asm.R0, asm.R1),
		asm.JLT.Imm(asm.R0, int32(length), "drop"),
		asm.Mov.Imm(asm.R0, passOn),
		asm.Return(),
		asm.Mov.Imm(asm.R0, drop).WithSymbol("drop"),
		asm.Return(),
	}})
	if err != nil {
		return err
	}
	devices, err := net.Interfaces()
	for _, device := range devices {
		l, err := link.AttachTCX(link.TCXOptions{Interface: device.Index, Program: program, Attach: ebpf.AttachTCXIngress, Anchor: link.Head()})
		if err != nil {
			return err
		}
		defer func() { _ = l.Close() }()
	}
	time.Sleep(wait + length)
	return err
}

// noticed counts the runs of restart/graceful that fail, with one outage in each.
func noticed(b *testing.B, length time.Duration, tries int) (count int) {
	self, err := os.Executable()
	target := filepath.Join(b.TempDir(), "target.yaml")
	if err := errors.Join(err, os.WriteFile(target, fmt.Appendf(nil, "name: blinking\ncommand: [%q]\nenv: {%s: %s}\n", self, outageVariable, length), 0o644)); err != nil {
		b.Fatal(err)
	}
	cases, graceful := make([]Case, tries), firstOf(b, "^restart/graceful$")
	for i := range cases {
		graceful.Seed++
		cases[i] = graceful
	}
	for _, result := range runAll(b, Options{Target: target}, cases).Results {
		switch {
		case result.Verdict == reports.Pass:
		case result.Verdict == reports.Fail && result.Violations[0].Packet != nil:
			count++
		default:
			b.Fatalf("%s %s %+v", result.Verdict, result.Reason, result.Violations)
		}
	}
	return count
}

// BenchmarkOutage counts how many of 100 outages of 5 ms fail their run. Without an outage, the same target must pass.
func BenchmarkOutage(b *testing.B) {
	for b.Loop() {
		if alarms := noticed(b, 0, 10); alarms > 0 {
			b.Fatalf("%d runs failed with no outage", alarms)
		}
		b.ReportMetric(float64(noticed(b, 5*time.Millisecond, 100)), "noticed/100")
	}
}
