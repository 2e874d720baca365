package agent

import (
	"os"
	"runtime"
	"runtime/debug"
)

const (
	// firstGCPercent lets the heap reach 24 MB before its first collection, which most starts then do without.
	firstGCPercent = 600
	// bulk is how many sources, applied at once, leave enough garbage to give it back.
	bulk = 500
)

// putOffFirstCollection leaves the later ones as they were, and all of them if GOGC is set.
func putOffFirstCollection() {
	if os.Getenv("GOGC") == "" {
		usual := debug.SetGCPercent(firstGCPercent)
		runtime.AddCleanup(new(*byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
	}
}

// shedGarbage returns memory to the system after a large list. An idle agent would keep it for minutes.
func (a *Core) shedGarbage() {
	if a.littered {
		a.littered = false
		go debug.FreeOSMemory()
	}
}
