package runner

import (
	"context"

	"github.com/throughline/throughline/conformance/history"
)

// Tier makes worlds. It is safe for concurrent use.
type Tier interface {
	// Unsupported says why the tier cannot play the job, or is empty.
	Unsupported(*Job) string
	// Run plays the job, and returns the evidence that the observer asked for.
	Run(context.Context, *Job, Observer) (Files, error)
	// Parallelism is how many jobs suit it at once.
	Parallelism() int
	// Close removes whatever the tier keeps between jobs.
	Close() error
}

// Observer follows a run from the caller's side.
type Observer struct {
	Step func(index int, text string)
	// Log is given each log's output as it comes, by the name of its file. It is all that is left of a run that does not end.
	Log func(file string, output []byte)
	// Judge is given the history while the world still exists.
	Judge func(*history.History) Wanted
}

// Wanted says which evidence to collect beside the targets' logs.
type Wanted struct {
	// State asks for the targets' state after their first start and now.
	State bool
	// Around asks for the packets near these moments.
	Around []history.Time
}

// Files is evidence by file name.
type Files map[string][]byte
