package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throughline/throughline/reports"
)

// actAs makes the test binary another program: the command itself, or a fault for a target to commit.
const actAs = "THROUGHLINE_TEST_ACT_AS"

func TestMain(m *testing.M) {
	switch os.Getenv(actAs) {
	case "throughline":
		if len(os.Args) > 1 && os.Args[1] == "expect" {
			os.Exit(expectFiles(os.Args[2:]))
		}
		main()
	case "outage":
		if err := outage(); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
	default:
		os.Exit(m.Run())
	}
}

// expectFiles takes pairs of a file and its text, which is empty for one that is missing.
func expectFiles(pairs []string) (status int) {
	for pair := range slices.Chunk(pairs, 2) {
		if text, _ := os.ReadFile(pair[0]); string(text) != pair[1] {
			fmt.Printf("%s has %q\n", pair[0], text)
			status = 1
		}
	}
	return status
}

// outage stops the node's forwarding for 20 ms.
func outage() error {
	const forwarding = "/proc/sys/net/ipv4/ip_forward"
	if os.Getenv("NODE_NAME") == "" {
		return fmt.Errorf("%s is only to be changed inside a node", forwarding)
	}
	if err := os.WriteFile(forwarding, []byte("0"), 0); err != nil {
		return err
	}
	time.Sleep(20 * time.Millisecond)
	return os.WriteFile(forwarding, []byte("1"), 0)
}

// user is someone with a folder of their own, in which they run the command.
type user struct {
	*testing.T
	dir, self string
}

func newUser(t *testing.T) user {
	t.Parallel()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return user{T: t, dir: t.TempDir(), self: self}
}

func (u user) command(args ...string) *exec.Cmd {
	command := exec.Command(u.self, args...)
	command.Dir, command.Env = u.dir, append(os.Environ(), actAs+"=throughline", "THROUGHLINE_CACHE="+filepath.Join(u.dir, "cache"))
	return command
}

// run requires the exit status, and returns all that was printed.
func (u user) run(status int, args ...string) string {
	u.Helper()
	return u.finish(u.command(args...), status)
}

func (u user) finish(command *exec.Cmd, status int) string {
	u.Helper()
	var output bytes.Buffer
	command.Stdout, command.Stderr = &output, &output
	if err := command.Run(); command.ProcessState.ExitCode() != status {
		u.Fatalf("%q ended with %v, want the status %d:\n%s", command.Args[1:], err, status, &output)
	}
	return output.String()
}

func (u user) write(name, text string) {
	u.Helper()
	if err := os.WriteFile(filepath.Join(u.dir, name), []byte(text), 0o755); err != nil {
		u.Fatal(err)
	}
}

func (u user) read(name string) string {
	u.Helper()
	data, err := os.ReadFile(filepath.Join(u.dir, name))
	if err != nil {
		u.Fatal(err)
	}
	return string(data)
}

// target writes a target file that runs a shell script, in which $SELF is the command.
func (u user) target(script, more string) {
	u.write("target.sh", script)
	u.write("target.yaml", fmt.Sprintf("name: mine\ncommand: [sh, target.sh]\nenv: {SELF: %q, %s: throughline}\n%s", u.self, actAs, more))
}

func (u user) report(dir string) *reports.Report {
	u.Helper()
	report, err := reports.Load(filepath.Join(u.dir, dir))
	if err != nil {
		u.Fatal(err)
	}
	return report
}

func (u user) expectText(text string, wanted ...string) {
	u.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			u.Errorf("%q is not in:\n%s", want, text)
		}
	}
}
