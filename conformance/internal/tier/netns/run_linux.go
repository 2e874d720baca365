package netns

import (
	"cmp"
	"context"
	"os"
	"runtime/debug"

	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/topology/sandbox"
)

// Any program that imports this package can be its own world, a test binary too.
func init() {
	switch os.Args[0] {
	case role:
		sandbox.Serve(serve)
	case examinerRole:
		sandbox.Serve(serveExamination)
	case serverRole:
		sandbox.Serve(serveRealAPI)
	}
}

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
	err = converse(ctx, role, func(world *sandbox.Child) error {
		if err := world.Send(job); err != nil {
			return err
		}
		for {
			var m message
			if err := world.Receive(&m); err != nil {
				return err
			}
			if m.History == nil {
				observer.Step(m.Step, m.Text)
				continue
			}
			if err := world.Send(observer.Judge(m.History)); err != nil {
				return err
			}
			return world.Receive(&files)
		}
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

func serve(box *sandbox.Box) error {
	// A world is short-lived, and its probes are better off with few collections.
	debug.SetGCPercent(400)
	var job runner.Job
	if err := box.Receive(&job); err != nil {
		return err
	}
	w, err := newWorld(box, &job)
	if err != nil {
		return err
	}
	h := runner.Run(&job, w, func(step int, text string) {
		_ = box.Send(message{Step: step, Text: text}) // without a caller, the sandbox is ending already
		if step == 1 {
			w.dumpState("before")
		}
	})
	if err := w.conclude(h); err != nil && h.Error == "" {
		h.Error = err.Error()
	}
	var wanted runner.Wanted
	if err := box.Send(message{History: h}); err != nil {
		return err
	}
	if err := box.Receive(&wanted); err != nil {
		return err
	}
	return box.Send(w.evidence(wanted))
}

// Kernel names the running kernel.
func Kernel() string {
	var name unix.Utsname
	if unix.Uname(&name) != nil {
		return "Linux"
	}
	return "Linux " + unix.ByteSliceToString(name.Release[:]) + " " + unix.ByteSliceToString(name.Machine[:])
}
