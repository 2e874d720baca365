package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
	"syscall"
)

const (
	// failedStatus is the exit status of a sandbox whose output is one error message.
	failedStatus = 3
	answersFD    = 3
)

// Box is a sandbox, seen from inside.
type Box struct {
	requests chan json.RawMessage
	sending  sync.Mutex
	answers  *json.Encoder
	cgroups  *cgroups
	reaper   *reaper
	ending   sync.Once
}

// Serve runs body as the sandbox's PID 1, and exits when it returns or when the
// caller goes away. Call it from an init function, if argv[0] is the role.
func Serve(body func(*Box) error) {
	syscall.CloseOnExec(answersFD)
	b := &Box{requests: make(chan json.RawMessage, 16), answers: json.NewEncoder(os.NewFile(answersFD, "answers"))}
	if os.Getpid() != 1 {
		b.end(errors.New("this role is only for the first process of a sandbox"))
	}
	// A thread that is starting a process holds on to its processor, and must not stall the rest.
	runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), 4))
	err := errors.Join(leaveTerminal(), isolateMounts())
	if err == nil {
		shortenSlices() // only the sandbox's own /proc has the numbers by which it knows its threads
		b.cgroups, err = enterCgroup()
	}
	if err != nil {
		b.end(err)
	}
	// Some programs enter the cgroup namespace of PID 1 to find the root. Only its first thread, which does nothing else, has this one.
	runtime.LockOSThread()
	if err := syscall.Unshare(syscall.CLONE_NEWCGROUP); err != nil {
		b.end(os.NewSyscallError("unshare", err))
	}
	b.reaper = startReaper()
	// During initialisation this goroutine is tied to its thread, which makes each of its wake-ups twice as dear.
	go func() { b.end(body(b)) }()
	go b.listen()
	select {}
}

func (b *Box) listen() {
	for decoder := json.NewDecoder(os.Stdin); ; {
		var request json.RawMessage
		if err := decoder.Decode(&request); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			b.end(nil)
		} else if err != nil {
			b.end(err)
		}
		b.requests <- request
	}
}

// Given returns the ith of the files that [Spawn] was given. Processes that start later do not inherit it.
func (b *Box) Given(i int) *os.File {
	fd := answersFD + 1 + i
	syscall.CloseOnExec(fd)
	return os.NewFile(uintptr(fd), "given")
}

// Receive waits for the caller's next value.
func (b *Box) Receive(v any) error { return json.Unmarshal(<-b.requests, v) }

// Send passes a value to the caller.
func (b *Box) Send(v any) error {
	b.sending.Lock()
	defer b.sending.Unlock()
	return b.answers.Encode(v)
}

// end never returns. The kernel takes all else away with the namespaces, but not cgroups.
func (b *Box) end(err error) {
	b.ending.Do(func() {
		if b.cgroups != nil {
			err = errors.Join(err, b.cgroups.leave())
		}
		if err != nil {
			fmt.Fprint(os.Stderr, err)
			os.Exit(failedStatus)
		}
		os.Exit(0)
	})
}
