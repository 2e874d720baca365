package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cilium/ebpf"

	"github.com/throughline/throughline/topology/sandbox"
)

func (u user) eventually(what string, holds func() bool) {
	u.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			u.Fatalf("gave up waiting until %s", what)
		}
	}
}

// descendants lists the processes below one.
func descendants(pid int) (all []int) {
	lists, _ := filepath.Glob("/proc/[0-9]*/stat")
	parents := map[int]int{}
	for _, file := range lists {
		text, _ := os.ReadFile(file) // it may have ended
		var child, parent int
		var state string
		_, _ = fmt.Sscan(string(text), &child)
		_, _ = fmt.Sscan(string(text[strings.LastIndexByte(string(text), ')')+1:]), &state, &parent)
		parents[child] = parent
	}
	for child := range parents {
		for above, steps := parents[child], 0; above > 1 && steps < 64; above, steps = parents[above], steps+1 {
			if above == pid {
				all = append(all, child)
			}
		}
	}
	return all
}

// held lists the numbers that a field has in the processes' open descriptors.
func held(pids []int, field string) (ids []uint32) {
	for _, pid := range pids {
		infos, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fdinfo/*", pid))
		for _, file := range infos {
			text, _ := os.ReadFile(file) // it may have been closed
			for line := range strings.Lines(string(text)) {
				if value, found := strings.CutPrefix(line, field+":"); found {
					id, _ := strconv.ParseUint(strings.TrimSpace(value), 10, 32)
					ids = append(ids, uint32(id))
				}
			}
		}
	}
	return ids
}

func gone[T interface{ Close() error }](object T, err error) bool {
	if err == nil {
		_ = object.Close()
	}
	return errors.Is(err, os.ErrNotExist)
}

const endless = `{"version": 1, "name": "service/endless", "nodes": ["a"],
"setup": [{"addPod": {"name": "client", "node": "a"}},
	{"putService": {"name": "app", "type": "ClusterIP", "families": ["IPv4"], "ports": [{"protocol": "TCP", "port": 80}]}}],
"steps": [{"text": "wait", "do": [
	{"startFlows": [{"name": "f", "from": "client", "mode": "new", "to": {"via": "ClusterIP", "service": "app", "family": "IPv4", "protocol": "TCP", "port": 80}}]},
	{"wait": "10m"}]}]}`

func TestAKilledRunLeavesNothingBehind(t *testing.T) {
	u := newUser(t)
	u.write("endless.json", endless)
	// The hook runs once the agent is ready, and so has pinned and attached all that it has.
	u.target(`exec "$SELF" agent`, "ready: {http: 'http://127.0.0.1:10256/healthz'}\nhooks: {podAttached: [touch, ready]}")
	command := u.command("run", "--target", "target.yaml", "--timeline", "endless.json")
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = command.Process.Kill(), command.Wait() })
	u.eventually("the target is ready", func() bool {
		_, err := os.Stat(filepath.Join(u.dir, "ready"))
		return err == nil
	})
	processes := descendants(command.Process.Pid)
	programs, maps := held(processes, "prog_id"), held(processes, "map_id")
	if len(processes) < 2 || len(programs) == 0 || len(maps) == 0 {
		t.Fatalf("the run has the processes %v, the programs %v and the maps %v", processes, programs, maps)
	}
	if err := command.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	for _, pid := range processes {
		u.eventually(fmt.Sprint("process ", pid, " has ended"), func() bool {
			_, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/net", pid))
			return err != nil
		})
	}
	// A program lives for as long as the namespace of a link that it is attached to, or its pins.
	for _, id := range programs {
		u.eventually(fmt.Sprint("program ", id, " is gone"), func() bool { return gone(ebpf.NewProgramFromID(ebpf.ProgramID(id))) })
	}
	for _, id := range maps {
		u.eventually(fmt.Sprint("map ", id, " is gone"), func() bool { return gone(ebpf.NewMapFromID(ebpf.MapID(id))) })
	}
}

func TestAnInterruptedRunWritesAPartialReport(t *testing.T) {
	u := newUser(t)
	command := u.command("run", "--parallel", "1", "--focus", "^udp/")
	progress, err := command.StderrPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	for lines := bufio.NewScanner(progress); lines.Scan(); {
		if strings.Contains(lines.Text(), "] pass") {
			break
		}
	}
	if err := errors.Join(command.Process.Signal(os.Interrupt), command.Wait()); command.ProcessState.ExitCode() != 2 {
		t.Errorf("the run ended with %v", err)
	}
	if report := u.report("out"); !report.Run.Partial || len(report.Results) == 0 || len(report.Run.Unfinished) == 0 {
		t.Errorf("the report has %d results, and says %+v", len(report.Results), report.Run)
	}
}

func TestWithoutRootTheMessageSaysSo(t *testing.T) {
	u := newUser(t)
	u.expectText(u.run(0, "doctor"), "ok", "BPF")
	for _, subcommand := range []string{"doctor", "run"} {
		command := &exec.Cmd{
			Path: sandbox.Self, Args: []string{"throughline", subcommand}, Dir: "/", Env: []string{actAs + "=throughline"},
			SysProcAttr: &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}},
		}
		u.expectText(u.finish(command, 2), "root is needed", "sudo")
	}
}
