package generate

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim/explore/internal/program"
)

// family is a kind of step.
type family struct {
	name  string
	needs []timeline.Feature
	// percent is the share of seeds that use the family.
	percent int
	// begin runs first, and may declare the nodes. setup runs once there are Services, and traffic once that has started.
	begin, setup, traffic func(*generator)
	moves                 []move
	// unfair says why the checks could blame a sound target for a valid timeline, or is empty.
	unfair func(*timeline.Timeline, []timeline.Feature) string
}

// move writes a step or a few. If it does not apply, it writes nothing and returns false.
type move struct {
	weight int
	write  func(*generator) bool
}

var families []*family

func register(f family) {
	families = append(families, &f)
	slices.SortFunc(families, func(a, b *family) int { return strings.Compare(a.name, b.name) })
}

// Target is what the timelines are for.
type Target struct {
	Features []timeline.Feature
	// Unsupported says why a timeline cannot be run, or is empty.
	Unsupported func(*timeline.Timeline) string
	// Brief makes most timelines small. That suits a tier on which a run costs only what it does, and nothing to start.
	Brief bool
}

// Admit returns the program's timeline, unless it is invalid, cannot be run, or has no right outcome.
func (target Target) Admit(p program.Program, name, description string) (*timeline.Timeline, error) {
	t, err := p.Timeline(name, description)
	if err != nil {
		return nil, err
	}
	reason := target.Unsupported(t)
	for _, f := range families {
		if reason == "" && f.unfair != nil {
			reason = f.unfair(t, target.Features)
		}
	}
	if reason != "" {
		return nil, fmt.Errorf("scenario %s: %s", name, reason)
	}
	return t, nil
}

const (
	fewestMoves, mostMoves           = 3, 8
	fewestBriefMoves, mostBriefMoves = 2, 4
	briefPercent                     = 92
	// redraws bounds how often one draw is made again before the seed is given up, or its timeline cut short.
	redraws = 200
)

// Generate writes the seed's program, which the target admits.
//
// The start is draw 0, and each move a further one. A draw that the target
// does not admit is made again, so moves need only be valid most of the time.
func (target Target) Generate(seed uint64) (program.Program, error) {
	brief, moves := target.Brief && hash(seed, "brief")%100 < briefPercent, fewestMoves+hash(seed, "moves")%(mostMoves-fewestMoves+1)
	if brief {
		moves = fewestBriefMoves + hash(seed, "moves")%(mostBriefMoves-fewestBriefMoves+1)
	}
	salts := make([]uint64, 1+moves)
	write := func(draws int) (program.Program, error) {
		p := newGenerator(seed, target.Features, brief).write(salts[:draws])
		_, err := target.Admit(p, "explore/draft", "")
		return p, err
	}
	if p, err := write(len(salts)); err == nil {
		return p, nil
	}
	var sound program.Program
	for draw := 0; draw < len(salts); {
		switch p, err := write(draw + 1); {
		case err == nil:
			sound, draw = p, draw+1
		case salts[draw] < redraws:
			salts[draw]++
		case draw == 0:
			return nil, fmt.Errorf("seed %d has no timeline that can be run: %w", seed, err)
		default:
			return sound, nil
		}
	}
	return sound, nil
}

func (g *generator) write(salts []uint64) program.Program {
	for draw, salt := range salts {
		g.Rand = rand.New(rand.NewPCG(hash(g.seed, "draw", uint64(draw), salt), g.seed))
		if draw == 0 {
			g.start(salt)
		} else {
			g.step()
		}
	}
	g.Rand = rand.New(rand.NewPCG(hash(g.seed, "end"), g.seed))
	for len(g.debts) > 0 {
		g.repay()
	}
	return g.body
}

func (g *generator) start(salt uint64) {
	g.salt = salt
	for _, f := range families {
		if g.has(f.needs...) && g.decides(f.name, f.percent) {
			g.families = append(g.families, f)
		}
	}
	run := func(hook func(*family) func(*generator)) {
		for _, f := range g.families {
			if do := hook(f); do != nil {
				do(g)
			}
		}
	}
	run(func(f *family) func(*generator) { return f.begin })
	g.declareCluster()
	run(func(f *family) func(*generator) { return f.setup })
	g.startTraffic()
	run(func(f *family) func(*generator) { return f.traffic })
}

// step makes one move of the seed's families.
func (g *generator) step() {
	for range redraws {
		var chosen move
		total := 0
		for _, f := range g.families {
			for _, m := range f.moves {
				if total += m.weight; g.IntN(total) < m.weight {
					chosen = m
				}
			}
		}
		if chosen.write(g) {
			return
		}
	}
}

// hash is a random number that depends on nothing else, so that a new family or feature leaves most seeds as they were.
func hash(seed uint64, topic string, more ...uint64) uint64 {
	h := fnv.New64a()
	_, _ = fmt.Fprint(h, topic, more)
	return rand.NewPCG(seed, h.Sum64()).Uint64()
}
