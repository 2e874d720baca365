package targets

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/throughline/throughline/conformance/internal/runner"
)

func unknownVariable(name string, known []string) error {
	return fmt.Errorf("$(%s) is not one of %s; write $$(%[1]s) to pass it on as it is", name, strings.Join(known, ", "))
}

// path is the component's PATH.
func (r componentReader) path() string {
	return runner.Expand(cmp.Or(r.Env["PATH"], "$(PATH)"), map[string]string{"PATH": runner.Path()})
}

// resolve checks a command, and makes its program's path independent of the working folder.
func (r componentReader) resolve(command []string, extra ...string) ([]string, error) {
	if len(command) == 0 {
		return nil, nil
	}
	return r.locate(command, slices.Concat(r.variables(), extra, slices.Sorted(maps.Keys(r.Env))))
}

// locate is resolve for a command that may refer to the known variables.
func (r componentReader) locate(command, known []string) ([]string, error) {
	// A shell script has its own use for $(...), in lower case.
	for _, name := range runner.Unknown(strings.Join(command, " "), known) {
		if name == strings.ToUpper(name) {
			return nil, unknownVariable(name, known)
		}
	}
	program := command[0]
	switch {
	case strings.Contains(program, "$("):
		return command, nil
	case !strings.Contains(program, "/"):
		if _, err := runner.LookPath(program, r.path()); err != nil {
			return nil, fmt.Errorf("%q is %w; write ./%s for a program beside this file", program, err, program)
		}
		return command, nil
	case !filepath.IsAbs(program):
		program = filepath.Join(r.c.Dir, program)
		if _, err := os.Stat(program); err != nil {
			if here, _ := filepath.Abs(command[0]); executable(here) == nil {
				program = here
			}
		}
	}
	return append([]string{program}, command[1:]...), executable(program)
}

func executable(path string) error {
	if _, err := exec.LookPath(path); err != nil {
		return fmt.Errorf("cannot run %s: %w", path, errors.Unwrap(err))
	}
	return nil
}
