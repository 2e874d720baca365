// Package remote is how a world in a process of its own talks to its caller.
//
// Once it has been sent its job, the world sends a message as each step begins, its logs as they grow, and the history.
// The caller judges that and sends a runner.Wanted, to which the world answers with the files.
package remote

import (
	"runtime/debug"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/world"
)

// Pipe carries JSON values to the other side and back. Send is safe for concurrent use.
type Pipe interface {
	Send(value any) error
	Receive(value any) error
}

type message struct {
	Step    int              `json:",omitempty"`
	Text    string           `json:",omitempty"`
	History *history.History `json:",omitempty"`
	// Output continues the log of this name.
	Log    string        `json:",omitempty"`
	Output []byte        `json:",omitempty"`
	Files  *runner.Files `json:",omitempty"`
}

// Observe is the caller's side. It returns the evidence that the observer asked for.
func Observe(pipe Pipe, observer runner.Observer) (runner.Files, error) {
	for {
		var m message
		if err := pipe.Receive(&m); err != nil {
			return nil, err
		}
		switch {
		case m.Files != nil:
			return *m.Files, nil
		case m.History != nil:
			if err := pipe.Send(observer.Judge(m.History)); err != nil {
				return nil, err
			}
		case m.Log != "":
			observer.Log(m.Log, m.Output)
		default:
			observer.Step(m.Step, m.Text)
		}
	}
}

// Play is the world's side. Finish, unless it is nil, may tidy up and add to the evidence before that is sent.
func Play(pipe Pipe, job *runner.Job, substrate world.Substrate, finish func(*history.History, runner.Files)) error {
	// A world is short-lived, and its probes are better off with few collections.
	debug.SetGCPercent(400)
	w, err := world.New(job, substrate, func(file string, output []byte) {
		_ = pipe.Send(message{Log: file, Output: output}) // without a caller, the process is ending already
	})
	if err != nil {
		return err
	}
	h := w.Play(func(step int, text string) {
		_ = pipe.Send(message{Step: step, Text: text}) // likewise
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
	return pipe.Send(message{Files: &files})
}
