package targets

import (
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

// find returns the path by which the component runs a program, and the file on this machine.
func (r *componentReader) find(program string) (found, file string, err error) {
	switch {
	case r.source.Program != "" && len(r.Command) > 0 && program == r.Command[0]:
		return r.source.main(program)
	case r.source.IsImage():
		return r.source.Find(program)
	}
	variables := map[string]string{"PATH": runner.Path()}
	for _, pair := range r.c.Env {
		if path, isPath := strings.CutPrefix(pair, "PATH="); isPath {
			variables["PATH"] = runner.Expand(path, variables)
		}
	}
	found, err = runner.LookPath(program, variables["PATH"])
	return found, found, err
}

// resolve checks a command, and makes its program's path independent of the working folder.
func (r *componentReader) resolve(command []string, extra ...string) ([]string, error) {
	if len(command) == 0 {
		return nil, nil
	}
	command = slices.Clone(command)
	for i := range command {
		command[i] = r.seen(command[i])
	}
	return r.locate(command, slices.Concat(r.variables(), extra, slices.Sorted(maps.Keys(r.Env))))
}

// locate is resolve for a command that may refer to the known variables.
func (r *componentReader) locate(command, known []string) ([]string, error) {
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
	case r.source.IsImage() || r.source.Dir != "" && !strings.Contains(program, "/"):
		found, _, err := r.find(program)
		if err != nil && !r.source.IsImage() {
			err = fmt.Errorf("%s has no program %s", r.source.Dir, program)
		}
		return append([]string{found}, command[1:]...), err
	case !strings.Contains(program, "/"):
		if _, _, err := r.find(program); err != nil {
			return nil, fmt.Errorf("%q is %w; write ./%s for a program beside this file", program, err, program)
		}
		return command, nil
	case !filepath.IsAbs(program):
		program = r.beside(program)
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
