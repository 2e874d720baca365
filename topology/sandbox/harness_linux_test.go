package sandbox

import (
	"os"
	"testing"
)

const testRole = "throughline:sandbox-test"

// script is a shell script to run on a machine, which is made when it is first named.
type script struct{ Machine, Text string }

type outcome struct{ Output, Error string }

func init() {
	if os.Args[0] == testRole {
		Serve(runScripts)
	}
}

func runScripts(box *Box) error {
	machines := map[string]*Machine{}
	for {
		var s script
		err := box.Receive(&s)
		if err == nil && machines[s.Machine] == nil {
			machines[s.Machine], err = box.NewMachine(s.Machine, func() error { return nil }, s.Text)
		}
		if err != nil {
			return err
		}
		if err := box.Send(s.run(machines[s.Machine])); err != nil {
			return err
		}
	}
}

func (s script) run(m *Machine) outcome {
	var output Log
	p, err := m.Start(Command{
		Path: "/bin/sh", Args: []string{"sh", "-ec", s.Text}, Dir: "/", Output: &output,
		Env: []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "STATE_DIR=" + m.State, "CGROUP_ROOT=" + m.Cgroup},
	})
	if err == nil {
		err = p.Wait()
	}
	if err != nil {
		return outcome{output.Head(logHalf), err.Error()}
	}
	return outcome{Output: output.Head(logHalf)}
}

type testBox struct {
	*testing.T
	child *Child
}

func newTestBox(t *testing.T) testBox {
	t.Helper()
	child, err := Spawn(t.Context(), testRole)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := child.Close(); err != nil {
			t.Error(err)
		}
	})
	return testBox{t, child}
}

func (b testBox) try(s script) (o outcome) {
	b.Helper()
	if err := b.child.Send(s); err != nil {
		b.Fatal(err)
	}
	if err := b.child.Receive(&o); err != nil {
		b.Fatal(err)
	}
	return o
}

// run requires the script to succeed, and returns its output.
func (b testBox) run(machine, text string) string {
	b.Helper()
	o := b.try(script{Machine: machine, Text: text})
	if o.Error != "" {
		b.Fatalf("%s: %s: %s", text, o.Error, o.Output)
	}
	return o.Output
}
