package kind

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Process is one whose namespaces others can share: the supervisor, or the first process of a node or a container.
type Process int

// Path returns where the caller finds one of the process's files.
func (p Process) Path(file string) string { return fmt.Sprintf("/proc/%d/root%s", p, file) }

// Namespace returns the file of one of its namespaces, such as "net".
func (p Process) Namespace(kind string) string { return fmt.Sprintf("/proc/%d/ns/%s", p, kind) }

// Start starts a command in the process's namespaces. Its path is that inside them.
func (p Process) Start(cmd *exec.Cmd) error {
	started := make(chan error, 1)
	go func() {
		runtime.LockOSThread() // and so the thread ends with the goroutine
		if err := p.enter(); err != nil {
			started <- fmt.Errorf("enter the namespaces of process %d: %w", p, err)
			return
		}
		started <- cmd.Start()
	}()
	return <-started
}

func (p Process) enter() error {
	var namespaces []*os.File
	for _, kind := range []string{"cgroup", "ipc", "uts", "net", "pid", "mnt"} {
		ns, err := os.Open(p.Namespace(kind))
		if err != nil {
			return err
		}
		defer func() { _ = ns.Close() }()
		namespaces = append(namespaces, ns)
	}
	// Only a thread with a root and a working folder of its own can change its mounts.
	err := os.NewSyscallError("unshare", unix.Unshare(unix.CLONE_FS))
	for _, ns := range namespaces {
		err = errors.Join(err, os.NewSyscallError("setns", unix.Setns(int(ns.Fd()), 0)))
	}
	return err
}

// Run runs a program of the process's own file system with its environment, and returns what it prints.
func (p Process) Run(ctx context.Context, input io.Reader, command ...string) (string, error) {
	environment, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", p))
	if err != nil {
		return "", err
	}
	var out bytes.Buffer
	// The name has a slash so that it is not looked for here.
	cmd := exec.CommandContext(ctx, "/"+command[0], command[1:]...)
	cmd.Args[0], cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = command[0], input, &out, &out, time.Second
	cmd.Env = append(strings.FieldsFunc(string(environment), func(r rune) bool { return r == 0 }), "PATH="+strings.Join(searchPath, ":"))
	for _, dir := range searchPath {
		if _, err := os.Lstat(p.Path(path.Join(dir, command[0]))); err == nil && !path.IsAbs(command[0]) {
			cmd.Path = path.Join(dir, command[0])
			break
		}
	}
	if err = p.Start(cmd); err == nil {
		err = cmd.Wait()
	}
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", strings.Join(command, " "), err, lastLines(out.String()))
	}
	return out.String(), err
}

var searchPath = []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"}
