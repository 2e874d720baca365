package netns

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/internal/awake"
	"github.com/throughline/throughline/topology/sandbox"
)

const (
	// hookTimeout bounds every command but the target's own.
	hookTimeout = 30 * time.Second
	// quotedOutput is how many of a command's last bytes a message quotes.
	quotedOutput = 400
)

// environment is where and how commands run.
type environment struct {
	container *sandbox.Container
	variables map[string]string
	dir       string
}

// of adds the further variables, and then the component's own.
func (e environment) of(c runner.Component, further map[string]string) environment {
	e.variables, e.dir = maps.Clone(e.variables), cmp.Or(c.Dir, e.dir)
	maps.Copy(e.variables, further)
	for _, pair := range c.Env {
		name, value, _ := strings.Cut(pair, "=")
		e.variables[name] = runner.Expand(value, e.variables)
	}
	return e
}

// start takes what the command has beside its words.
func (e environment) start(command []string, c sandbox.Command) (*sandbox.Process, error) {
	c.Path, c.Dir = sandbox.Self, e.dir
	for name, value := range e.variables {
		c.Env = append(c.Env, name+"="+value)
	}
	for _, arg := range command {
		c.Args = append(c.Args, runner.Expand(arg, e.variables))
	}
	if !runner.IsRole(c.Args[0]) {
		var err error
		if c.Path, err = e.lookPath(c.Args[0], e.variables["PATH"]); err != nil {
			return nil, &exec.Error{Name: c.Args[0], Err: err}
		}
	}
	return e.container.Start(c)
}

func (e environment) lookPath(name, path string) (found string, err error) {
	err = e.container.Do(func() error {
		found, err = runner.LookPath(name, path)
		return err
	})
	return found, err
}

// run waits for a command, and returns its output.
func (e environment) run(command []string) (string, error) {
	return e.runWith(command, sandbox.Command{}, hookTimeout)
}

func (e environment) runWith(command []string, c sandbox.Command, timeout time.Duration) (string, error) {
	var output sandbox.Log
	c.Output = &output
	p, err := e.start(command, c)
	if err != nil {
		return "", fmt.Errorf("%w: %w", runner.ErrHook, err)
	}
	ctx, cancel := awake.WithTimeout(context.Background(), timeout)
	defer cancel()
	unwatch := context.AfterFunc(ctx, func() { p.Stop(syscall.SIGKILL, 0) })
	err = p.Wait()
	if !unwatch() && err != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", strings.Join(command, " "), err, output.Tail(quotedOutput))
	}
	return output.String(), err
}

// textsOf lists all that the job's components are started with, and where their programs are.
func textsOf(job *runner.Job) []string {
	texts := filepath.SplitList(runner.Path())
	for _, build := range job.Builds {
		for _, c := range build {
			texts = slices.Concat(texts, c.Env, []string{c.Dir, c.Root}, slices.Collect(maps.Values(c.Files)))
			for _, m := range c.Mounts {
				texts = append(texts, m.Source)
			}
			if c.CNI != nil {
				texts = append(append(texts, c.CNI.Config), c.CNI.Path...)
			}
			path := environment{variables: map[string]string{"PATH": runner.Path()}}.of(c, nil).variables["PATH"]
			for _, command := range slices.AppendSeq([][]string{c.Command, c.ReadyCommand, c.PodAttached, c.BeforeDowngrade, c.Dump}, maps.Values(c.Inspect)) {
				if len(command) > 0 {
					program, _ := runner.LookPath(command[0], path) // one that is missing is reported when it is run
					texts = append(append(texts, program), command...)
				}
			}
		}
	}
	return texts
}
