package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/internal/awake"
)

// Command says how to start a process.
type Command struct {
	Path      string
	Args, Env []string
	Dir       string
	// Output takes both of the process's output streams, unless Stdout is set. Stdin may be nil.
	Output        io.Writer
	Stdin, Stdout *os.File
}

// Process is a process tree. As in a container, the rest ends when its first process does.
type Process struct {
	pid    int
	cgroup string
	reaper *reaper
	done   chan struct{}
	err    error

	mu    sync.Mutex
	usage Usage
}

// Start starts a process inside the container.
func (c *Container) Start(command Command) (*Process, error) {
	m := c.machine
	cgroup, err := m.box.cgroups.add(func(n int) string { return m.cgroupName() + "/process-" + strconv.Itoa(n) })
	if err != nil {
		return nil, err
	}
	p := &Process{cgroup: cgroup, reaper: m.box.reaper, done: make(chan struct{})}
	output, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	exited := make(chan syscall.WaitStatus, 1)
	if err := errors.Join(p.exec(c.launcher, command, theirs, exited), theirs.Close()); err != nil {
		return nil, errors.Join(fmt.Errorf("start %s: %w", command.Path, err), output.Close(), destroy(cgroup))
	}
	copied := make(chan struct{})
	go func() {
		_, _ = io.Copy(command.Output, output) // it ends when the last writer has gone
		_ = output.Close()
		close(copied)
	}()
	go func() {
		status := <-exited
		p.Usage()
		p.err = errors.Join(describe(status), destroy(cgroup))
		ctx, cancel := awake.WithTimeout(context.Background(), time.Second)
		defer cancel()
		select {
		case <-copied:
		case <-ctx.Done(): // a child that left the cgroup still has the pipe
		}
		close(p.done)
	}()
	return p, nil
}

func (p *Process) exec(launcher *Thread, c Command, output *os.File, exited chan<- syscall.WaitStatus) error {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer func() { _ = null.Close() }()
	cgroup, err := os.Open(p.cgroup)
	if err != nil {
		return err
	}
	defer func() { _ = cgroup.Close() }()
	p.reaper.mu.Lock()
	defer p.reaper.mu.Unlock()
	err = launcher.Do(func() (err error) {
		p.pid, err = syscall.ForkExec(c.Path, c.Args, &syscall.ProcAttr{
			Dir: c.Dir, Env: c.Env, Files: []uintptr{cmp.Or(c.Stdin, null).Fd(), cmp.Or(c.Stdout, output).Fd(), output.Fd()},
			Sys: &syscall.SysProcAttr{Setpgid: true, UseCgroupFD: true, CgroupFD: int(cgroup.Fd())},
		})
		return err
	})
	if err == nil {
		p.reaper.waiting[p.pid] = exited
	}
	return err
}

func describe(status syscall.WaitStatus) error {
	switch {
	case status.Signaled():
		return fmt.Errorf("signal %s", unix.SignalName(status.Signal()))
	case status.ExitStatus() != 0:
		return fmt.Errorf("exit status %d", status.ExitStatus())
	}
	return nil
}

// Done is closed once the whole tree has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for that, and returns how the first process ended: nil for status 0.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Starved is the time for which some part of the tree has waited for a processor.
// It is zero once the tree has ended, and on kernels that do not count it.
func (p *Process) Starved() time.Duration { return p.pressure().Total() }

func (p *Process) pressure() awake.Pressure {
	return awake.Pressure(filepath.Join(p.cgroup, "cpu.pressure"))
}

// Stop signals the first process, kills the tree if it outlasts grace, and waits.
func (p *Process) Stop(sig syscall.Signal, grace time.Duration) {
	p.Usage()
	if sig != syscall.SIGKILL {
		ctx, cancel := p.pressure().WithTimeout(context.Background(), grace)
		defer cancel()
		p.signal(sig)
		select {
		case <-p.done:
			return
		case <-ctx.Done():
		}
	}
	p.signal(syscall.SIGKILL)
	kill(p.cgroup)
	<-p.done
}

func (p *Process) signal(sig syscall.Signal) {
	p.reaper.mu.Lock()
	defer p.reaper.mu.Unlock()
	if p.reaper.waiting[p.pid] != nil {
		_ = syscall.Kill(p.pid, sig) // it has not been reaped, so it exists
	}
}

// reaper does PID 1's duty of collecting every child that ends, orphans too.
type reaper struct {
	mu      sync.Mutex
	waiting map[int]chan<- syscall.WaitStatus
}

func startReaper() *reaper {
	r := &reaper{waiting: map[int]chan<- syscall.WaitStatus{}}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGCHLD)
	go func() {
		for range signals {
			r.collect()
		}
	}()
	return r
}

func (r *reaper) collect() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for {
		var status syscall.WaitStatus
		pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return
		}
		if exited := r.waiting[pid]; exited != nil {
			delete(r.waiting, pid)
			exited <- status
		}
	}
}
