package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/throughline/throughline/internal/awake"
)

// Self is the running executable, even if its file has been replaced or removed.
const Self = "/proc/self/exe"

// closeGrace is how long a sandbox may take to tidy up before it is killed.
const closeGrace = 20 * time.Second

// Child is a sandbox, seen from outside. The two sides exchange JSON values.
type Child struct {
	cmd      *exec.Cmd
	requests *os.File
	answers  *os.File
	decoder  *json.Decoder
	output   *Log
	unwatch  func() bool
}

// Spawn starts a sandbox in which the executable finds role as its argv[0], and
// must call [Serve]. It ends when ctx does, and also if the caller dies.
// The sandbox finds the files in [Box.Given].
func Spawn(ctx context.Context, role string, files ...*os.File) (*Child, error) {
	if err := privileged(); err != nil {
		return nil, err
	}
	theirRequests, requests, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	answers, theirAnswers, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, theirRequests.Close(), requests.Close())
	}
	c := &Child{requests: requests, answers: answers, decoder: json.NewDecoder(answers), output: &Log{}}
	c.cmd = &exec.Cmd{
		Path: Self, Args: []string{role}, Stdin: theirRequests, Stdout: c.output, Stderr: c.output,
		ExtraFiles: append([]*os.File{theirAnswers}, files...),
		// A process group of its own keeps Ctrl-C away, so that only the closing pipe ends it, in good order.
		SysProcAttr: &syscall.SysProcAttr{
			Setpgid:    true,
			Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWCGROUP | syscall.CLONE_NEWIPC,
		},
	}
	err = c.cmd.Start()
	_, _ = theirRequests.Close(), theirAnswers.Close()
	if err != nil {
		_, _ = requests.Close(), answers.Close()
		return nil, fmt.Errorf("cannot make namespaces: %w; in a container, run with --privileged", err)
	}
	c.unwatch = context.AfterFunc(ctx, func() { _, _ = requests.Close(), answers.Close() })
	return c, nil
}

// Network opens the sandbox's own network namespace.
func (c *Child) Network() (*os.File, error) {
	return os.Open(fmt.Sprintf("/proc/%d/ns/net", c.cmd.Process.Pid))
}

// Send passes a value to the sandbox.
func (c *Child) Send(v any) error { return json.NewEncoder(c.requests).Encode(v) }

// Receive waits for the sandbox's next value.
func (c *Child) Receive(v any) error { return c.decoder.Decode(v) }

// Close ends the sandbox and waits until it is gone. If the sandbox had failed, it says why.
func (c *Child) Close() error {
	c.unwatch()
	_, _ = c.requests.Close(), c.answers.Close()
	ctx, cancel := awake.WithTimeout(context.Background(), closeGrace)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = c.cmd.Process.Kill() })()
	err := c.cmd.Wait()
	switch text := c.output.Head(2000); {
	case err == nil:
		return nil
	case c.cmd.ProcessState.ExitCode() == failedStatus:
		return errors.New(text)
	default:
		return fmt.Errorf("the sandbox ended with %w: %s", err, text)
	}
}
