package targets

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/internal/awake"
	"github.com/throughline/throughline/topology/rootfs"
)

// source is where a component's programs come from. The zero value stands for this machine.
type source struct{ rootfs.Source }

// openSource takes what [rootfs.Open] takes, or the name of a program on the PATH.
func openSource(name string) (source, error) {
	if _, err := os.Stat(name); errors.Is(err, fs.ErrNotExist) {
		if found, err := runner.LookPath(name, runner.Path()); err == nil {
			name = found
		}
	}
	opened, err := rootfs.Open(context.Background(), name, os.Stderr)
	if err != nil {
		return source{}, err
	}
	return source{*opened}, nil
}

// use makes the component run from the source.
func (s source) use(t *Target, c *runner.Component) {
	if s.Note != "" {
		t.Notes = append(t.Notes, s.Note)
	}
	switch {
	case s.IsImage():
		t.image, c.Root, c.Dir = s.Digest, s.Dir, ""
		c.Env = slices.DeleteFunc(slices.Clone(s.Env), func(pair string) bool {
			name, _, _ := strings.Cut(pair, "=")
			return slices.Contains(runner.Variables(), name)
		})
		c.Env = append(c.Env, "PATH="+strings.Join(s.Path(), ":"))
	case s.Dir != "":
		c.Env = []string{"PATH=" + strings.Join(append(s.Path(), "$(PATH)"), ":")}
	}
}

// main finds the program that the source is for: the one that the user named, whatever its name, or else the given one.
func (s source) main(name string) (found, file string, err error) {
	if s.Program != "" {
		return s.Program, s.Program, nil
	}
	return s.Find(name)
}

// needs returns the programs that this machine must have, since the source does not. An image must have them all.
func (s source) needs(programs []Program) (fromMachine []Program, err error) {
	for _, p := range programs {
		_, _, err := s.Find(p.Name)
		switch {
		case err != nil && s.IsImage():
			return nil, fmt.Errorf("%w, which the target runs", err)
		case err != nil || s.Dir == "":
			fromMachine = append(fromMachine, p)
		}
	}
	return fromMachine, nil
}

// ask returns what a program prints, or why it could not run. It fails if the program does not end.
func (s source) ask(program string, args ...string) (string, error) {
	ctx, cancel := awake.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	command := s.Command(ctx, program, args...)
	if !s.IsImage() && s.Dir != "" {
		command.Env = append(command.Environ(), "PATH="+strings.Join(append(s.Path(), runner.Path()), ":"))
	}
	command.WaitDelay = time.Second
	output, err := command.CombinedOutput()
	switch {
	case err != nil && ctx.Err() != nil:
		return "", fmt.Errorf("%s %s %w", program, strings.Join(args, " "), context.Cause(ctx))
	case err != nil && len(output) == 0:
		return err.Error(), nil
	}
	return string(output), nil
}
