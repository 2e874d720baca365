// Package vm runs a command on another Linux kernel, under QEMU, with no privilege. The guest has no
// network device. It sees this machine's files, and keeps its changes to them in memory, except in
// the folders that it is given to write.
//
// It is part of the testbed's machinery and is not a promised API.
package vm

import (
	"errors"
	"fmt"
	"io"
)

// Accelerator is how QEMU runs the guest's code.
type Accelerator string

// The accelerators.
const (
	// Auto is KVM if the kernel boots under it, and otherwise Emulation.
	Auto      Accelerator = "auto"
	KVM       Accelerator = "kvm"
	Emulation Accelerator = "tcg"
)

// Options describe a guest and its one command.
type Options struct {
	// Image is the kernel, as ROOT/boot/vmlinuz-VERSION. Its modules are in ROOT/lib/modules/VERSION.
	Image       string
	Accelerator Accelerator
	// CPUs counts under KVM. An emulated guest has one.
	CPUs, MemoryMiB int
	// Modules are loaded before the command starts. Others are loaded when the kernel asks for them.
	Modules []string
	// Writable are the folders whose changes reach this machine.
	Writable []string
	// Command runs as root, in the caller's folder and with the caller's environment.
	Command []string
	// Output takes both of the command's streams, Console the kernel's log, and Notes a line on how it boots.
	Output, Console, Notes io.Writer
}

func (o Options) validate() error {
	switch {
	case len(o.Command) == 0:
		return errors.New("there is no command to run")
	case o.Accelerator != Auto && o.Accelerator != KVM && o.Accelerator != Emulation:
		return fmt.Errorf("the accelerator %q is not %s, %s or %s", o.Accelerator, Auto, KVM, Emulation)
	case o.CPUs < 1 || o.MemoryMiB < minMemoryMiB:
		return fmt.Errorf("a guest needs a processor and %d MiB, and was given %d and %d MiB", minMemoryMiB, o.CPUs, o.MemoryMiB)
	}
	return nil
}

const minMemoryMiB = 256

// The guest's serial ports, in the order in which QEMU makes them.
const (
	consolePort = "ttyS0"
	outputPort  = "ttyS1"
	controlPort = "ttyS2"
)

// orders tell the guest's first process what to do.
type orders struct {
	// Boot are the modules in the initial file system, which give access to all other files.
	Boot []string
	// Modprobe is the command line that loads a module, less its name.
	Modprobe          []string
	Modules, Writable []string
	Dir, Path         string
	Command, Env      []string
}

const ordersFile = "orders.json"

// news goes from the guest to the host: first that it has booted, then how the command ended.
// Any byte that goes the other way interrupts the command.
type news struct {
	Status int
	Error  string
}

// rootTag names the share of the machine's files.
const rootTag = "root"

func writableTag(i int) string { return fmt.Sprint("writable", i) }
