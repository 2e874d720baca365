package kind

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
)

// The roles of the caller's executable, by argv[0].
// The roles that a cluster needs of the executable.
const (
	SupervisorRole = "throughline:kind-supervisor"
	CreatorRole    = "throughline:kind-creator"
)

// order is what the supervisor and the creator are told.
type order struct {
	Site
	// Cache and Tag are set for the assembled image.
	Cache, Tag string
}

// enclosed reports whether the engine runs in the supervisor's namespaces.
func (o order) enclosed() bool { return o.Cache != "" && o.Engine == podman }

func (o order) cache() cache { return cache{o.Cache, o.Tag} }

// ServeSupervisor is the main function of [SupervisorRole]. It prepares the cluster's place, waits until the caller has gone, and clears it.
func ServeSupervisor(caller *Caller) error {
	var o order
	if err := caller.Receive(&o); err != nil {
		return err
	}
	signal.Ignore(syscall.SIGPIPE)
	end, err := o.claim()
	if err != nil {
		return err
	}
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // an error too means that the caller has gone
		asked <- syscall.SIGHUP
	}()
	_ = caller.Send(true) // if the caller is gone, the input ends as well
	<-asked
	return end()
}

func (o order) claim() (end func() error, err error) {
	if o.enclosed() {
		return enclose(o.cache().store())
	}
	// The user's engine has one network with the testbed's addresses, so runs take turns.
	if err := os.MkdirAll(filepath.Dir(o.Dir), 0o755); err != nil {
		return nil, err
	}
	lock, err := lockFile(o.Dir+".lock", syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, fmt.Errorf("another run has the cluster %s on this machine's %s, where runs take turns", name, o.Engine)
	} else if err != nil {
		return nil, err
	}
	// What a killed supervisor left goes first.
	if err := errors.Join(o.remove(), os.Mkdir(o.Dir, 0o700)); err != nil {
		return nil, err
	}
	return func() error { return errors.Join(o.remove(), lock.Close()) }, nil
}

func lockFile(path string, flags int) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|flags); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// Caller is the process that started a role. The two exchange JSON values.
type Caller struct {
	requests *json.Decoder
	sending  sync.Mutex
	answers  *json.Encoder
}

// Receive waits for the caller's next value.
func (c *Caller) Receive(v any) error { return c.requests.Decode(v) }

// Send passes a value to the caller. It is safe for concurrent use.
func (c *Caller) Send(v any) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	return c.answers.Encode(v)
}

// Serve runs body as a role of the executable, and exits. Call it from an init function, if argv[0] is the role.
func Serve(body func(*Caller) error) {
	syscall.CloseOnExec(answersFD)
	syscall.CloseOnExec(lifelineFD)
	if os.Args[0] != SupervisorRole {
		go func() {
			_, _ = io.Copy(io.Discard, os.NewFile(lifelineFD, "lifeline")) // it ends when the caller does
			_ = syscall.Kill(0, syscall.SIGKILL)                           // this process and its own group
		}()
	}
	if err := body(&Caller{requests: json.NewDecoder(os.Stdin), answers: json.NewEncoder(os.NewFile(answersFD, "answers"))}); err != nil {
		fmt.Fprint(os.Stderr, failureMark, err)
		os.Exit(1)
	}
	os.Exit(0)
}
