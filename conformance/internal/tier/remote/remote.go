// Package remote is how a world in a process of its own talks to its caller.
//
// Once it has been sent its job, the world sends a message as each step begins, and one with the history.
// The caller judges that and sends a runner.Wanted, to which the world answers with the files.
package remote

import (
	"runtime/debug"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/world"
)

// Pipe carries JSON values to the other side and back.
type Pipe interface {
	Send(value any) error
	Receive(value any) error
}

type message struct {
	Step    int              `json:",omitempty"`
	Text    string           `json:",omitempty"`
	History *history.History `json:",omitempty"`
}

// Observe is the caller's side. It returns the evidence that the observer asked for.
func Observe(pipe Pipe, observer runner.Observer) (files runner.Files, err error) {
	for {
		var m message
		if err := pipe.Receive(&m); err != nil {
			return nil, err
		}
		if m.History == nil {
			observer.Step(m.Step, m.Text)
			continue
		}
		if err := pipe.Send(observer.Judge(m.History)); err != nil {
			return nil, err
		}
		err = pipe.Receive(&files)
		return files, err
	}
}

// Play is the world's side. Finish, unless it is nil, may tidy up and add to the evidence before that is sent.
func Play(pipe Pipe, job *runner.Job, substrate world.Substrate, finish func(*history.History, runner.Files)) error {
	// A world is short-lived, and its probes are better off with few collections.
	debug.SetGCPercent(400)
	w, err := world.New(job, substrate)
	if err != nil {
		return err
	}
	h := w.Play(func(step int, text string) {
		_ = pipe.Send(message{Step: step, Text: text}) // without a caller, the process is ending already
		if step == 1 {
			w.DumpState("before")
		}
	})
	if err := pipe.Send(message{History: h}); err != nil {
		return err
	}
	var wanted runner.Wanted
	if err := pipe.Receive(&wanted); err != nil {
		return err
	}
	files := w.Evidence(wanted)
	if finish != nil {
		finish(h, files)
	}
	return pipe.Send(files)
}
