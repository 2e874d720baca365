package netns

import (
	"cmp"
	"context"
	"os"
	"runtime/debug"

	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/tier/remote"
	"github.com/throughline/throughline/topology/sandbox"
)

// Worlds plays jobs. Its zero value is ready, and it is safe for concurrent use.
type Worlds struct{ servers servers }

// Close ends the real APIs that it keeps between jobs.
func (ws *Worlds) Close() error { return ws.servers.close() }

// Run plays a job in a world of its own, and returns the evidence that the observer asked for.
func (ws *Worlds) Run(ctx context.Context, job *runner.Job, observer runner.Observer) (runner.Files, error) {
	if !job.RealAPI {
		return play(ctx, job, observer)
	}
	s, err := ws.servers.lend(ctx, &job.Timeline)
	if err != nil {
		return nil, err
	}
	// A target is not judged for what it did while its API was dead.
	var dead error
	judge := observer.Judge
	observer.Judge = func(h *history.History) runner.Wanted {
		if dead = s.ask(ctx, checkOrder); dead != nil {
			return runner.Wanted{}
		}
		return judge(h)
	}
	files, err := play(ctx, job, observer, s.network)
	if err = cmp.Or(dead, err); err != nil {
		_ = s.close() // the first error says more
		return files, err
	}
	return files, ws.servers.giveBack(s)
}

func play(ctx context.Context, job *runner.Job, observer runner.Observer, given ...*os.File) (files runner.Files, err error) {
	err = converse(ctx, WorldRole, func(world *sandbox.Child) (err error) {
		if err := world.Send(job); err != nil {
			return err
		}
		files, err = remote.Observe(world, observer)
		return err
	}, given...)
	return files, err
}

// converse runs a sandbox for as long as talk takes. A broken pipe says less than the reason for it.
func converse(ctx context.Context, role string, talk func(*sandbox.Child) error, given ...*os.File) error {
	child, err := sandbox.Spawn(ctx, role, given...)
	if err != nil {
		return err
	}
	talkErr := talk(child)
	if err := child.Close(); talkErr == nil {
		return err
	} else if ctx.Err() == nil {
		return cmp.Or(err, talkErr)
	}
	return ctx.Err()
}

// ServeWorld is the main function of [WorldRole].
func ServeWorld(box *sandbox.Box) error {
	debug.SetGCPercent(400) // a world is short-lived, and keeps most of what it makes
	var job runner.Job
	if err := box.Receive(&job); err != nil {
		return err
	}
	s, err := newSubstrate(box, &job)
	if err != nil {
		return err
	}
	return remote.Play(box, &job, s, nil)
}

// Kernel names the running kernel.
func Kernel() string {
	var name unix.Utsname
	if unix.Uname(&name) != nil {
		return "Linux"
	}
	return "Linux " + unix.ByteSliceToString(name.Release[:]) + " " + unix.ByteSliceToString(name.Machine[:])
}
