package sandbox

import "runtime"

// Thread is an operating-system thread that nothing else runs on, so that it
// can stay in namespaces and a cgroup of its own. It lasts as long as the process.
type Thread struct{ calls chan func() }

// NewThread starts a thread, and runs setup on it.
func NewThread(setup func() error) (*Thread, error) {
	t := &Thread{calls: make(chan func())}
	go func() {
		runtime.LockOSThread()
		for call := range t.calls {
			call()
		}
	}()
	if err := t.Do(setup); err != nil {
		close(t.calls)
		return nil, err
	}
	return t, nil
}

// Do runs f on the thread, and waits for it.
func (t *Thread) Do(f func() error) error {
	result := make(chan error, 1)
	t.calls <- func() { result <- f() }
	return <-result
}
