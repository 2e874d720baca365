// Package shrink reduces a program that fails to one of which no part can be left out.
package shrink

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"slices"
	"sync"

	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim/explore/internal/program"
)

// Shrinker says how programs are tried.
type Shrinker struct {
	// Admit returns a program's timeline, or why it may not be run.
	Admit func(program.Program) (*timeline.Timeline, error)
	// Fails runs a timeline, and reports whether it has the failure. It is called by Workers goroutines at once.
	Fails   func(*timeline.Timeline) bool
	Workers int
	// Adopted, if set, is told of each smaller timeline that fails.
	Adopted func(*timeline.Timeline)
	// Budget bounds the runs that decide something. Those made ahead in vain are not counted, so Workers changes no result.
	Budget int
}

// Outcome is the smallest program that was seen to fail.
type Outcome struct {
	Program program.Program
	Runs    int
	// Minimal means that no simplification is left to try.
	Minimal bool
}

type search struct {
	Shrinker
	Outcome
	size  size
	known map[[sha256.Size]byte]bool
}

// Shrink takes a program that Admit accepts, and that fails. It ends early with ctx.
func (s Shrinker) Shrink(ctx context.Context, p program.Program) Outcome {
	x := &search{Shrinker: s, Outcome: Outcome{Program: p}, known: map[[sha256.Size]byte]bool{}}
	if t, err := s.Admit(p); err == nil {
		x.size, x.known[digest(t)] = sizeOf(p, t), true
	}
	for !x.Minimal && x.Runs < x.Budget && ctx.Err() == nil {
		x.Minimal = true
		for _, pass := range passes(s.Admit) {
			x.exhaust(ctx, pass)
		}
	}
	return x.Outcome
}

// exhaust adopts what it can of a pass's candidates. After each success it goes on from the same place.
func (x *search) exhaust(ctx context.Context, pass func(program.Program) []program.Program) {
	candidates := pass(x.Program)
	for next := 0; next < len(candidates); {
		if x.Runs >= x.Budget || ctx.Err() != nil {
			x.Minimal = false
			return
		}
		batch, end := x.try(candidates, next)
		next = end
		for _, c := range batch {
			if _, known := x.known[c.digest]; !known {
				x.Runs++
			}
			x.known[c.digest] = c.fails
			if c.fails {
				x.Program, x.size, x.Minimal = c.program, c.size, false
				candidates, next = pass(x.Program), c.index
				if x.Adopted != nil {
					x.Adopted(c.timeline)
				}
				break
			}
		}
	}
}

type candidate struct {
	index    int
	program  program.Program
	timeline *timeline.Timeline
	size     size
	digest   [sha256.Size]byte
	fails    bool
}

// try runs the next few candidates that are smaller, and returns them with the index after the last.
func (x *search) try(programs []program.Program, next int) ([]*candidate, int) {
	var batch []*candidate
	var running sync.WaitGroup
	for started := 0; next < len(programs) && started < min(max(x.Workers, 1), x.Budget-x.Runs); next++ {
		t, err := x.Admit(programs[next])
		if err != nil {
			continue
		}
		c := &candidate{index: next, program: programs[next], timeline: t, size: sizeOf(programs[next], t), digest: digest(t)}
		if slices.Compare(c.size[:], x.size[:]) >= 0 || slices.ContainsFunc(batch, func(other *candidate) bool { return other.digest == c.digest }) {
			continue
		}
		batch = append(batch, c)
		if fails, known := x.known[c.digest]; !known {
			started++
			running.Go(func() { c.fails = x.Fails(t) })
		} else if fails {
			c.fails = true
			break
		}
	}
	running.Wait()
	return batch, next
}

// size orders programs: by what their timelines do, then by their text.
type size [2]int

func sizeOf(p program.Program, t *timeline.Timeline) (s size) {
	const stepWeight = 20
	s[0] = stepWeight*len(t.Steps) + len(t.Nodes) + len(t.Outside)
	for a := range t.Actions() {
		s[0] += 1 + len(a.StartFlows)
	}
	p.Walk(func(e program.Expr) { s[1] += 1 + len(e.Simpler) })
	return s
}

func digest(t *timeline.Timeline) [sha256.Size]byte {
	data, _ := json.Marshal(t) // a valid timeline is plain data
	return sha256.Sum256(data)
}
