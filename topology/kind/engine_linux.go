package kind

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// podmanHelpers has the folders in which Podman looks for its network's programs.
var podmanHelpers = []string{"/usr/local/libexec/podman", "/usr/local/lib/podman", "/usr/libexec/podman", "/usr/lib/podman"}

// run runs one of the engine's commands.
func (e Engine) run(args ...string) (string, error) {
	out, err := output(exec.Command(string(e), args...), string(e)+" "+args[0])
	return strings.TrimSpace(string(out)), err
}

func (e Engine) answers() error {
	_, err := e.run("info")
	return err
}

// firstEngine returns the first engine that is usable. As for kind's command, a variable may name the one to take.
func firstEngine(usable func(Engine) error, engines ...Engine) (Engine, error) {
	if chosen := Engine(os.Getenv("KIND_EXPERIMENTAL_PROVIDER")); chosen == docker || chosen == podman {
		engines = []Engine{chosen}
	} else if chosen != "" {
		return "", fmt.Errorf("KIND_EXPERIMENTAL_PROVIDER is %q, not docker or podman", chosen)
	}
	var errs []error
	for _, engine := range engines {
		err := usable(engine)
		if err == nil {
			return engine, nil
		}
		errs = append(errs, err)
	}
	return "", fmt.Errorf("no container engine can be used: %w", errors.Join(errs...))
}

// usersEngine picks an engine as kind's command does.
func usersEngine() (Engine, error) { return firstEngine(Engine.answers, docker, podman) }

// engine picks the engine for the cluster. For the assembled image Podman comes first, because it can be enclosed.
func (o Options) engine() (Engine, error) {
	if o.Image != "" {
		return usersEngine()
	}
	engine, err := firstEngine(func(e Engine) error {
		if e == docker {
			return e.answers()
		}
		return errors.Join(installed(nil, "podman", "runc", "iptables"), installed(podmanHelpers, "netavark", "aardvark-dns"))
	}, podman, docker)
	if err != nil {
		return "", fmt.Errorf("%w\nmake kind-tools installs Podman", err)
	}
	return engine, nil
}

// installed says which of the programs are neither on PATH nor in the folders.
func installed(folders []string, programs ...string) error {
	found := func(program string) bool {
		_, err := exec.LookPath(program)
		return err == nil
	}
	missing := slices.DeleteFunc(programs, func(program string) bool {
		return found(program) || slices.ContainsFunc(folders, func(dir string) bool { return found(filepath.Join(dir, program)) })
	})
	if len(missing) > 0 {
		return fmt.Errorf("not installed: %s", strings.Join(missing, ", "))
	}
	return nil
}
