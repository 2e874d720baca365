package vm

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// ServeGuest returns at once, unless this process is a guest's first. Then it never returns.
func ServeGuest() {
	if os.Args[0] != initName || os.Getpid() != 1 {
		return
	}
	// The kernel panics when its first process ends, and that ends QEMU.
	fmt.Fprintln(os.Stderr, serveGuest())
	os.Exit(1)
}

func serveGuest() error {
	if err := mount("devtmpfs", "/dev", "devtmpfs", ""); err != nil {
		return err
	}
	control, err1 := openPort(controlPort)
	output, err2 := openPort(outputPort)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	host := json.NewEncoder(control)
	if err := host.Encode(news{}); err != nil {
		return err
	}
	var last news
	o, err := setUp()
	if err == nil {
		last.Status, err = runCommand(o, control, output)
	}
	if err != nil {
		last.Error = err.Error()
	}
	// The host ends the guest as soon as it has the news.
	unix.Sync()
	if err := errors.Join(unix.IoctlSetInt(int(output.Fd()), unix.TCSBRK, 1), host.Encode(last)); err != nil {
		return err
	}
	for {
		_ = unix.Pause()
	}
}

func openPort(name string) (*os.File, error) {
	port, err := os.OpenFile("/dev/"+name, os.O_RDWR|unix.O_NOCTTY, 0)
	if err == nil {
		_, err = term.MakeRaw(int(port.Fd()))
	}
	return port, err
}

func setUp() (o orders, err error) {
	text, err := os.ReadFile("/" + ordersFile)
	if err == nil {
		err = json.Unmarshal(text, &o)
	}
	if err != nil {
		return o, err
	}
	for _, name := range o.Boot {
		if err := insertModule("/" + name); err != nil {
			return o, fmt.Errorf("load the module %s: %w", name, err)
		}
	}
	if err := enterRoot(o.Writable); err != nil {
		return o, err
	}
	if err := errors.Join(enableModules(o), hurryPackets()); err != nil {
		return o, err
	}
	// The kernel's own limit is far below what an init system gives.
	if err := syscall.Setrlimit(unix.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 1 << 19, Max: 1 << 19}); err != nil {
		return o, os.NewSyscallError("setrlimit", err)
	}
	return o, netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: 1}})
}

func insertModule(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	flags := 0
	if filepath.Ext(path) != ".ko" {
		flags = unix.MODULE_INIT_COMPRESSED_FILE
	}
	return errors.Join(unix.FinitModule(int(file.Fd()), "", flags), file.Close())
}

func mount(source, target, kind, options string) error {
	err := os.MkdirAll(target, 0o755)
	if err == nil {
		err = unix.Mount(source, target, kind, 0, options)
	}
	if err != nil {
		return fmt.Errorf("mount %s on %s: %w", source, target, err)
	}
	return nil
}

// enterRoot makes the root an overlay, in memory, of the machine's files.
func enterRoot(writable []string) error {
	const shared = "trans=virtio,version=9p2000.L,msize=512000"
	err := errors.Join(mount(rootTag, "/machine", "9p", shared+",cache=loose"), mount("tmpfs", "/memory", "tmpfs", "mode=755"),
		os.Mkdir("/memory/changes", 0o755), os.Mkdir("/memory/work", 0o755),
		mount("overlay", "/merged", "overlay", "lowerdir=/machine,upperdir=/memory/changes,workdir=/memory/work"))
	if err != nil {
		return err
	}
	if err := errors.Join(os.Chdir("/merged"), unix.Mount(".", "/", "", unix.MS_MOVE, ""), unix.Chroot(".")); err != nil {
		return fmt.Errorf("change the root: %w", err)
	}
	for _, m := range [][2]string{
		{"proc", "/proc"}, {"sysfs", "/sys"}, {"cgroup2", "/sys/fs/cgroup"}, {"devtmpfs", "/dev"}, {"devpts", "/dev/pts"}, {"tmpfs", "/run"},
	} {
		if err := mount(m[0], m[1], m[0], ""); err != nil {
			return err
		}
	}
	for i, folder := range writable {
		if err := mount(writableTag(i), folder, "9p", shared); err != nil {
			return err
		}
	}
	return os.Symlink("/proc/self/fd", "/dev/fd")
}

// enableModules tells the kernel how to load the modules that it will want.
func enableModules(o orders) error {
	const helper = "/run/modprobe"
	script := "#!/bin/sh\nexec"
	for _, word := range o.Modprobe {
		script += " '" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	err := errors.Join(os.WriteFile(helper, []byte(script+" \"$@\"\n"), 0o755), os.WriteFile("/proc/sys/kernel/modprobe", []byte(helper), 0))
	if err == nil && len(o.Modules) > 0 {
		_, err = output(slices.Concat(o.Modprobe, []string{"--all"}, o.Modules)...)
	}
	return err
}

// hurryPackets puts the kernel's threads for soft interrupts before all programs. Up to Linux 6.4, once such
// a thread has been woken, every packet waits for it at every hop. On a slow processor that is kept busy
// by the packets' senders, the wait grows until TCP and the probes take it for a loss.
func hurryPackets() error {
	names, err := filepath.Glob("/proc/[0-9]*/comm")
	for _, path := range names {
		if name, _ := os.ReadFile(path); strings.HasPrefix(string(name), "ksoftirqd/") {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			err = errors.Join(err, os.NewSyscallError("sched_setattr", unix.SchedSetAttr(pid, &unix.SchedAttr{Policy: unix.SCHED_FIFO, Priority: 1}, 0)))
		}
	}
	return err
}

// runCommand also collects orphans, as the first process must.
func runCommand(o orders, control, output *os.File) (int, error) {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return 0, err
	}
	process, err := os.StartProcess(o.Path, o.Command, &os.ProcAttr{
		Dir: o.Dir, Env: o.Env, Files: []*os.File{null, output, output}, Sys: &syscall.SysProcAttr{Setpgid: true},
	})
	if err != nil {
		return 0, err
	}
	go func() {
		if _, err := control.Read(make([]byte, 1)); err == nil {
			_ = unix.Kill(-process.Pid, unix.SIGINT) // it may have ended
		}
	}()
	for {
		var status unix.WaitStatus
		switch pid, err := unix.Wait4(-1, &status, 0, nil); {
		case err != nil && !errors.Is(err, unix.EINTR):
			return 0, os.NewSyscallError("wait4", err)
		case pid != process.Pid:
		case status.Signaled():
			return 0, fmt.Errorf("%s ended with %s", o.Command[0], unix.SignalName(status.Signal()))
		default:
			return status.ExitStatus(), nil
		}
	}
}
