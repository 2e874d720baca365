package main

import (
	"fmt"
	"os"
	"runtime"
)

// heapSlack allows for caches that a later round is the first to fill. A leak of 10 kB in each run exceeds it within a round or two.
const heapSlack = 4 << 20

// usage is what the process that runs the scenarios holds between two rounds.
type usage struct {
	descriptors, goroutines int
	heap                    uint64
}

// measureUsage counts descriptors first, lest the collector close those that were lost.
func measureUsage() (usage, error) {
	open, err := os.ReadDir("/proc/self/fd")
	runtime.GC()
	runtime.GC() // pools take two
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return usage{descriptors: len(open), goroutines: runtime.NumGoroutine(), heap: memory.HeapAlloc}, err
}

func (u usage) String() string {
	return fmt.Sprintf("%d descriptors, %d goroutines, %.1f MiB of live heap", u.descriptors, u.goroutines, float64(u.heap)/(1<<20))
}

func (u usage) grownSince(first usage) error {
	if u.descriptors > first.descriptors || u.goroutines > first.goroutines || u.heap > first.heap+heapSlack {
		return fmt.Errorf("the process has grown from %s to %s", first, u)
	}
	return nil
}
