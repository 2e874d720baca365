package main

import (
	"io"
	"os"
	"os/exec"
	"syscall"

	"github.com/throughline/throughline/topology/sandbox"
)

const busyRole = "throughline-busy-loop"

func init() {
	if os.Args[0] != busyRole {
		return
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // it ends with the soak, however that ends
		os.Exit(0)
	}()
	for spins := uint64(0); ; spins++ {
		_ = spins
	}
}

// startBusyLoops gives each a session of its own, since the scheduler may share the cores by session.
func startBusyLoops(count int) (stop func(), err error) {
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	var loops []*exec.Cmd
	stop = func() {
		_, _ = ours.Close(), theirs.Close()
		for _, loop := range loops {
			_ = loop.Wait()
		}
	}
	for range count {
		loop := &exec.Cmd{Path: sandbox.Self, Args: []string{busyRole}, Stdin: theirs, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
		if err := loop.Start(); err != nil {
			stop()
			return nil, err
		}
		loops = append(loops, loop)
	}
	return stop, nil
}
