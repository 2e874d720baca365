package vm

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/internal/awake"
	"github.com/throughline/throughline/topology/sandbox"
)

const (
	// kvmTrial is how long KVM may take to boot before emulation is tried. Nested in another guest,
	// it can open and yet never get there.
	kvmTrial    = 10 * time.Second
	bootTimeout = 15 * time.Minute
	// interruptGrace is how long the command may take to end once it is interrupted.
	interruptGrace = 5 * time.Minute
	lastWords      = 1500
)

var errNoBoot = errors.New("the kernel did not boot")

// Run boots the guest, and returns the command's exit status. When ctx ends, the command is interrupted.
// The executable becomes the guest's first process, and must call [ServeGuest] before all else.
func Run(ctx context.Context, o Options) (int, error) {
	g, err := prepare(o)
	if err != nil {
		return 0, err
	}
	defer func() { _ = g.initramfs.Close() }()
	if o.Accelerator != Auto {
		return g.run(ctx, o.Accelerator, bootTimeout)
	}
	if err = unix.Access("/dev/kvm", unix.R_OK|unix.W_OK); err == nil {
		var status int
		if status, err = g.run(ctx, KVM, kvmTrial); !errors.Is(err, errNoBoot) {
			return status, err
		}
	}
	cause, _, _ := strings.Cut(err.Error(), "\n")
	_, _ = fmt.Fprintf(o.Notes, "KVM is not usable: %s\n", cause)
	return g.run(ctx, Emulation, bootTimeout)
}

// guest is ready to boot.
type guest struct {
	Options
	qemu      string
	kernel    kernel
	initramfs *os.File
}

func prepare(o Options) (g *guest, err error) {
	if err := o.validate(); err != nil {
		return nil, err
	}
	if runtime.GOARCH != "amd64" {
		return nil, fmt.Errorf("guests run on amd64 only, and this is %s", runtime.GOARCH)
	}
	g = &guest{Options: o}
	if g.kernel, err = findKernel(o.Image); err != nil {
		return nil, err
	}
	if g.qemu, err = findTool("qemu-system-x86_64", "qemu-system-x86"); err != nil {
		return nil, err
	}
	orders, err := g.orders()
	if err != nil {
		return nil, err
	}
	g.Writable = orders.Writable
	if err := g.kernel.index(); err != nil {
		return nil, err
	}
	modules, err := g.kernel.bootModules(orders.Modprobe)
	if err != nil {
		return nil, err
	}
	// A file in memory leaves nothing behind, however the run ends.
	fd, err := unix.MemfdCreate("initramfs", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	g.initramfs = os.NewFile(uintptr(fd), "initramfs")
	if err := writeInitramfs(g.initramfs, sandbox.Self, modules, orders); err != nil {
		return nil, errors.Join(err, g.initramfs.Close())
	}
	return g, nil
}

func (g *guest) orders() (o orders, err error) {
	o = orders{Modules: g.Modules, Command: g.Command, Env: os.Environ()}
	if o.Path, err = exec.LookPath(g.Command[0]); err != nil {
		return o, err
	}
	if o.Dir, err = os.Getwd(); err != nil {
		return o, err
	}
	for _, folder := range g.Writable {
		if folder, err = filepath.Abs(folder); err == nil {
			err = os.MkdirAll(folder, 0o755)
		}
		if err != nil {
			return o, err
		}
		o.Writable = append(o.Writable, folder)
	}
	o.Modprobe, err = g.kernel.modprobe()
	return o, err
}

// arguments expects the initramfs as descriptor 3, and the serial ports as the next three.
func (g *guest) arguments(accelerator Accelerator) []string {
	args := []string{
		"-nodefaults", "-no-user-config", "-display", "none", "-nic", "none", "-no-reboot",
		"-accel", string(accelerator), "-m", strconv.Itoa(g.MemoryMiB),
		"-kernel", g.kernel.image, "-initrd", "/proc/self/fd/3",
		// A kernel that has gone wrong gives no verdict.
		"-append", "console=" + consolePort + " loglevel=5 oops=panic panic=-1 mitigations=off init_on_alloc=0 apparmor=0 audit=0 cgroup_disable=memory",
		"-virtfs", share("/", rootTag) + ",readonly=on",
	}
	if accelerator == KVM {
		args = append(args, "-cpu", "host", "-smp", strconv.Itoa(g.CPUs))
	} else {
		// One processor, whose clock counts a nanosecond for each instruction: so neither the emulator's speed
		// nor this machine's other work makes anything late. Emulating newer instructions is slower than doing without.
		args = append(args, "-cpu", "Nehalem", "-icount", "shift=0")
	}
	for i, folder := range g.Writable {
		args = append(args, "-virtfs", share(folder, writableTag(i)))
	}
	for i, port := range []string{consolePort, outputPort, controlPort} {
		args = append(args, "-chardev", fmt.Sprintf("socket,id=%s,fd=%d", port, 4+i), "-serial", "chardev:"+port)
	}
	return args
}

func share(folder, tag string) string {
	return "local,security_model=none,multidevs=remap,mount_tag=" + tag + ",path=" + strings.ReplaceAll(folder, ",", ",,")
}

// start returns the host's ends of the serial ports.
func (g *guest) start(qemu *exec.Cmd) (ports []*os.File, err error) {
	var theirs []*os.File
	defer func() { closeAll(theirs) }()
	for range 3 {
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
		if err != nil {
			return ports, os.NewSyscallError("socketpair", err)
		}
		ports, theirs = append(ports, os.NewFile(uintptr(pair[0]), "port")), append(theirs, os.NewFile(uintptr(pair[1]), "port"))
	}
	qemu.ExtraFiles = slices.Concat([]*os.File{g.initramfs}, theirs)
	// Ctrl-C must reach the command, not QEMU.
	qemu.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	return ports, qemu.Start()
}

func closeAll(files []*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}

func (g *guest) run(ctx context.Context, accelerator Accelerator, patience time.Duration) (int, error) {
	// The signal for a dead parent comes when the starting thread ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var complaints bytes.Buffer
	qemu := exec.Command(g.qemu, g.arguments(accelerator)...)
	qemu.Stdout, qemu.Stderr = &complaints, &complaints
	ports, err := g.start(qemu)
	defer closeAll(ports)
	if err != nil {
		return 0, err
	}
	var console sandbox.Log
	var copying sync.WaitGroup
	copying.Go(func() { drain(io.MultiWriter(&console, g.Console), ports[0]) })
	copying.Go(func() { drain(g.Output, ports[1]) })
	last, err := g.converse(ctx, ports[2], accelerator, patience)
	_ = qemu.Process.Kill() // the guest has said its last, or never will
	_ = qemu.Wait()
	copying.Wait()
	switch {
	case err != nil && ctx.Err() != nil:
		return 0, errors.New("interrupted, and the command had not ended")
	case err != nil:
		return 0, fmt.Errorf("%w\n%s", err, strings.TrimSpace(complaints.String()+console.Tail(lastWords)))
	case last.Error != "":
		return 0, fmt.Errorf("in the guest: %s", last.Error)
	}
	return last.Status, nil
}

// drain goes on reading if w fails, lest the guest wait for ever.
func drain(w io.Writer, port io.Reader) {
	_, _ = io.Copy(w, port)
	_, _ = io.Copy(io.Discard, port)
}

func (g *guest) converse(ctx context.Context, control *os.File, accelerator Accelerator, patience time.Duration) (last news, err error) {
	began, decoder := time.Now(), json.NewDecoder(control)
	booting, cancel := awake.WithTimeout(ctx, patience)
	defer cancel()
	stop := context.AfterFunc(booting, func() { _ = control.SetReadDeadline(began) }) // a socket has deadlines
	err = decoder.Decode(&last)
	switch inTime := stop(); {
	case ctx.Err() != nil:
		return last, ctx.Err()
	case !inTime:
		return last, fmt.Errorf("%w within %s", errNoBoot, patience)
	case err != nil:
		return last, errNoBoot
	}
	_, _ = fmt.Fprintf(g.Notes, "Linux %s booted in %.0f s, with %s\n", g.kernel.version, time.Since(began).Seconds(), accelerator)
	defer context.AfterFunc(ctx, func() {
		_, _ = control.Write([]byte{0})
		_ = control.SetReadDeadline(time.Now().Add(interruptGrace))
	})()
	if decoder.Decode(&last) != nil {
		return last, errors.New("the guest stopped before the command ended")
	}
	return last, nil
}
