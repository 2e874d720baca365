// Vmrun runs a command on another Linux kernel, under QEMU. Its exit status is the
// command's, or 2 if the guest failed. It is behind make conformance-vm and make test-vm.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/throughline/throughline/topology/vm"
)

func main() {
	vm.ServeGuest()
	o := vm.Options{Output: os.Stdout, Console: io.Discard, Notes: os.Stderr}
	flag.StringVar(&o.Image, "kernel", "", "the kernel's `image`, as ROOT/boot/vmlinuz-VERSION")
	flag.StringVar((*string)(&o.Accelerator), "accel", string(vm.Auto), "auto, kvm or tcg")
	flag.IntVar(&o.CPUs, "cpus", min(runtime.NumCPU(), 8), "the guest's processors, under KVM")
	flag.IntVar(&o.MemoryMiB, "memory", 3072, "the guest's memory, in `MiB`")
	flag.Func("module", "load this `module` first; may be repeated", appendTo(&o.Modules))
	flag.Func("write", "let the guest change this `folder`; may be repeated", appendTo(&o.Writable))
	console := flag.String("console", "", "keep the kernel's log in this `file`")
	flag.Parse()
	o.Command = flag.Args()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the program at once
	status, err := run(ctx, o, *console)
	if err != nil {
		fmt.Fprintln(os.Stderr, "vmrun:", err)
		status = 2
	}
	os.Exit(status)
}

func appendTo(list *[]string) func(string) error {
	return func(value string) error {
		*list = append(*list, value)
		return nil
	}
}

func run(ctx context.Context, o vm.Options, console string) (int, error) {
	if console == "" {
		return vm.Run(ctx, o)
	}
	if err := os.MkdirAll(filepath.Dir(console), 0o755); err != nil {
		return 0, err
	}
	file, err := os.Create(console)
	if err != nil {
		return 0, err
	}
	o.Console = file
	status, err := vm.Run(ctx, o)
	return status, errors.Join(err, file.Close())
}
