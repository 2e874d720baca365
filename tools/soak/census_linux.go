package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
)

const (
	// patience is how long the kernel may take to free what has lost its last user.
	patience = 2 * time.Minute
	// mostObjects bounds a walk over the IDs of one kind.
	mostObjects = 1 << 20
)

// census names all on the machine that a run could leave behind. A network namespace without
// a process cannot be listed, but a node's keeps its programs for as long as it lives.
type census map[string]bool

func takeCensus() (census, error) {
	c := census{}
	c.addNamespaces()
	return c, errors.Join(
		addIDs(c, "BPF map", ebpf.MapGetNextID), addIDs(c, "BPF program", ebpf.ProgramGetNextID), c.addLinks(), c.addDevices(), c.addMounts())
}

func addIDs[ID ~uint32](c census, kind string, next func(ID) (ID, error)) (err error) {
	var id ID
	for range mostObjects {
		if id, err = next(id); errors.Is(err, os.ErrNotExist) {
			break
		} else if err != nil {
			return fmt.Errorf("list each %s: %w", kind, err)
		}
		c[fmt.Sprint(kind, " ", id)] = true
	}
	return nil
}

func (c census) addLinks() error {
	var links link.Iterator
	defer links.Close()
	for links.Next() {
		c[fmt.Sprint("BPF link ", links.ID)] = true
	}
	return links.Err()
}

// addNamespaces stands for the processes, since all of a run's but the first are in namespaces of its own.
func (c census) addNamespaces() {
	for _, kind := range []string{"net", "pid", "mnt"} {
		links, _ := filepath.Glob("/proc/[0-9]*/ns/" + kind) // the pattern is valid
		for _, file := range links {
			if name, err := os.Readlink(file); err == nil { // or else it has ended
				c["a process in the namespace "+name] = true
			}
		}
	}
}

func (c census) addDevices() error {
	devices, err := net.Interfaces()
	for _, device := range devices {
		c["the device "+device.Name] = true
	}
	return err
}

// addMounts adds the testbed's cgroups too.
func (c census) addMounts() error {
	text, err := os.ReadFile("/proc/self/mounts")
	for line := range strings.Lines(string(text)) {
		fields := strings.Fields(line)
		c["the mount "+fields[1]] = true
		if fields[2] != "cgroup2" {
			continue
		}
		_ = filepath.WalkDir(fields[1], func(path string, entry fs.DirEntry, _ error) error { // one may vanish meanwhile
			if entry != nil && entry.IsDir() && strings.HasPrefix(entry.Name(), "throughline-") {
				c["the cgroup "+path] = true
				return fs.SkipDir
			}
			return nil
		})
	}
	return err
}

// awaitReturn waits until all that has come since c was taken is gone, and otherwise names it.
func (c census) awaitReturn(ctx context.Context, atMost time.Duration) error {
	left, err := takeCensus()
	maps.DeleteFunc(left, func(name string, _ bool) bool { return c[name] })
	for deadline := time.Now().Add(atMost); err == nil && len(left) > 0 && ctx.Err() == nil; {
		if time.Now().After(deadline) {
			maps.Copy(c, left) // so that it is told only once
			return fmt.Errorf("left behind: %s", strings.Join(slices.Sorted(maps.Keys(left)), ", "))
		}
		time.Sleep(50 * time.Millisecond)
		var now census
		now, err = takeCensus()
		maps.DeleteFunc(left, func(name string, _ bool) bool { return !now[name] })
	}
	return err
}
