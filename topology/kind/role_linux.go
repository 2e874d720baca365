package kind

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/throughline/throughline/topology/sandbox"
)

// A role gets requests on its standard input. It answers on one further pipe, and ends when another closes.
const (
	answersFD  = 3
	lifelineFD = 4
	// failureMark parts a role's last words from what its libraries have logged.
	failureMark = "\x00"
)

// Role is the caller's executable, run again under another name. The two exchange JSON values.
type Role struct {
	cmd     *exec.Cmd
	ends    []*os.File
	encoder *json.Encoder
	decoder *json.Decoder
	output  sandbox.Log
	unwatch func() bool
}

// startRole starts a role in a process group of its own, which keeps Ctrl-C away. It ends when ctx does, and also if the caller dies.
func startRole(ctx context.Context, role string, start func(*exec.Cmd) error) (*Role, error) {
	var reading, writing [3]*os.File
	var err error
	for i := 0; i < len(reading) && err == nil; i++ {
		reading[i], writing[i], err = os.Pipe()
	}
	r := &Role{ends: []*os.File{writing[0], reading[1], writing[2]}, encoder: json.NewEncoder(writing[0]), decoder: json.NewDecoder(reading[1])}
	r.cmd = &exec.Cmd{
		Path: sandbox.Self, Args: []string{role}, Stdin: reading[0], Stdout: &r.output, Stderr: &r.output,
		ExtraFiles: []*os.File{writing[1], reading[2]}, SysProcAttr: &syscall.SysProcAttr{Setpgid: true}, WaitDelay: time.Second,
	}
	if err == nil {
		err = start(r.cmd)
	}
	closeAll(reading[0], writing[1], reading[2])
	if err != nil {
		closeAll(r.ends...)
		return nil, err
	}
	r.unwatch = context.AfterFunc(ctx, func() { closeAll(r.ends...) })
	return r, nil
}

func closeAll(pipes ...*os.File) {
	for _, pipe := range pipes {
		_ = pipe.Close() // one that is closed already, or was never made, is as good
	}
}

// Send passes a value to the role.
func (r *Role) Send(v any) error { return r.encoder.Encode(v) }

// Receive waits for the role's next value.
func (r *Role) Receive(v any) error { return r.decoder.Decode(v) }

// close ends the role and waits until it is gone. If the role had failed, it says why.
func (r *Role) close() error {
	r.unwatch()
	closeAll(r.ends...)
	err := r.cmd.Wait()
	if _, cause, failed := strings.Cut(r.output.String(), failureMark); failed {
		return errors.New(cause)
	}
	if r.cmd.ProcessState.ExitCode() > 0 {
		return fmt.Errorf("%s ended with %w: %s", r.cmd.Args[0], err, r.output.Head(2000))
	}
	return nil
}
