package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/throughline/throughline/conformance/engine"
)

const (
	// A victim has scenarios enough to be making, running and removing worlds until it is killed.
	victimScenarios = 12
	latestKill      = 4 * time.Second
)

// kill ends runs with SIGKILL, and looks for what each has left before the next could remove it.
func (s *soak) kill(ctx context.Context, cases []engine.Case) error {
	if s.kills == 0 {
		return nil
	}
	out, err := os.MkdirTemp("", "throughline-soak-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(out) }()
	for i := range s.kills {
		var names []string
		for range victimScenarios {
			names = append(names, regexp.QuoteMeta(cases[s.random.IntN(len(cases))].Name))
		}
		moment := time.Duration(s.random.Int64N(int64(latestKill)))
		args := []string{"run", "--target", s.Target, "--focus", "^(" + strings.Join(names, "|") + ")$", "--repeat", "100", "--out", fmt.Sprint(out, "/", i)}
		if err := errors.Join(killAfter(ctx, moment, s.throughline, args), s.before.awaitReturn(ctx, patience), ctx.Err()); err != nil {
			return fmt.Errorf("a run of %s, killed after %s: %w", names, moment, err)
		}
	}
	fmt.Printf("%d runs were killed, and left nothing behind\n", s.kills)
	return nil
}

func killAfter(ctx context.Context, moment time.Duration, program string, args []string) error {
	var output bytes.Buffer
	victim := exec.CommandContext(ctx, program, args...)
	victim.Stdout, victim.Stderr = &output, &output
	if err := victim.Start(); err != nil {
		return err
	}
	defer time.AfterFunc(moment, func() { _ = victim.Process.Kill() }).Stop()
	_ = victim.Wait() // its status says more
	if status, _ := victim.ProcessState.Sys().(syscall.WaitStatus); !status.Signaled() || status.Signal() != syscall.SIGKILL {
		return fmt.Errorf("it ended first, with %s: %s", victim.ProcessState, &output)
	}
	return nil
}
