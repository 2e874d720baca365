//go:build browser && linux

package reports_test

import (
	"bufio"
	"encoding/json"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

type object = map[string]any

// browser drives one tab of a headless Chromium by the DevTools protocol, over
// pipes, in an empty network namespace. An error on the page fails the test,
// and so does a request for anything but the page itself.
type browser struct {
	t       *testing.T
	in, out *os.File
	replies *bufio.Reader
	lastID  int
	session string
	page    string
	loaded  bool
}

type message struct {
	ID             int
	Method         string
	Params, Result json.RawMessage
	Error          *struct{ Message string }
}

func startBrowser(t *testing.T) *browser {
	t.Helper()
	path, err := exec.LookPath("chromium")
	must(t, err)
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--remote-debugging-pipe", "--user-data-dir=" + t.TempDir(),
	}
	isolation := &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	if uid, gid := os.Geteuid(), os.Getegid(); uid == 0 {
		args = append(args, "--no-sandbox") // Chromium does not start as root without it
	} else {
		isolation.Cloneflags |= syscall.CLONE_NEWUSER
		isolation.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		isolation.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
	}
	commands, in, err := os.Pipe()
	must(t, err)
	out, replies, err := os.Pipe()
	must(t, err)
	cmd := exec.Command(path, args...)
	cmd.SysProcAttr = isolation
	// Every process of the browser holds its error output, so Wait returns when the last has left the profile.
	var log strings.Builder
	cmd.ExtraFiles, cmd.Stderr, cmd.WaitDelay = []*os.File{commands, replies}, &log, time.Minute
	must(t, cmd.Start())
	_, _ = commands.Close(), replies.Close()
	t.Cleanup(func() {
		_ = in.Close() // the browser ends with its pipe
		stuck := time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() })
		defer stuck.Stop()
		_, _ = cmd.Wait(), out.Close()
		if t.Failed() {
			t.Logf("the browser said:\n%.2000s", log.String())
		}
	})

	b := &browser{t: t, in: in, out: out, replies: bufio.NewReader(out)}
	var tab struct{ TargetID, SessionID string }
	b.call("Target.createTarget", object{"url": "about:blank"}, &tab)
	b.call("Target.attachToTarget", object{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	for _, domain := range []string{"Page", "Runtime", "Log", "Network"} {
		b.call(domain+".enable", object{}, nil)
	}
	b.resize(1440, 900)
	return b
}

func (b *browser) call(method string, params object, result any) {
	b.t.Helper()
	b.lastID++
	request := object{"id": b.lastID, "method": method, "params": params}
	if b.session != "" {
		request["sessionId"] = b.session
	}
	data, err := json.Marshal(request)
	must(b.t, err)
	_, err = b.in.Write(append(data, 0))
	must(b.t, err)
	must(b.t, b.out.SetReadDeadline(time.Now().Add(2*time.Minute)))
	m := b.receive()
	for m.ID != b.lastID {
		m = b.receive()
	}
	if m.Error != nil {
		b.t.Fatalf("%s: %s", method, m.Error.Message)
	}
	if result != nil {
		must(b.t, json.Unmarshal(m.Result, result))
	}
}

func (b *browser) receive() message {
	b.t.Helper()
	data, err := b.replies.ReadBytes(0)
	must(b.t, err)
	var m message
	must(b.t, json.Unmarshal(data[:len(data)-1], &m))
	var event struct {
		Request struct{ URL string }
		Entry   struct{ Level string }
	}
	_ = json.Unmarshal(m.Params, &event) // most events have neither
	switch {
	case m.Method == "Page.loadEventFired":
		b.loaded = true
	case slices.Contains([]string{"Runtime.exceptionThrown", "Page.javascriptDialogOpening"}, m.Method),
		m.Method == "Log.entryAdded" && event.Entry.Level == "error",
		m.Method == "Network.requestWillBeSent" && event.Request.URL != b.page:
		b.t.Errorf("%s: %.600s", m.Method, m.Params)
	}
	return m
}

// open loads the page of the report in dir.
func (b *browser) open(dir, fragment string) {
	b.t.Helper()
	b.page = (&url.URL{Scheme: "file", Path: filepath.Join(dir, "index.html")}).String()
	b.loaded = false
	b.call("Page.navigate", object{"url": b.page + fragment}, nil)
	for !b.loaded {
		b.receive()
	}
}

func (b *browser) resize(width, height int) {
	b.call("Emulation.setDeviceMetricsOverride", object{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}, nil)
}

func (b *browser) prefer(scheme string) {
	b.call("Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": scheme}}}, nil)
}

// eval returns an expression's value as text, once the page has drawn what came before.
// In it, one and all select elements, and texts gives the text of those on screen.
func (b *browser) eval(expression string) string {
	b.t.Helper()
	var reply struct {
		Result           struct{ Value string }
		ExceptionDetails json.RawMessage
	}
	b.call("Runtime.evaluate", object{"awaitPromise": true, "expression": `(async () => {
		await new Promise(requestAnimationFrame);
		await new Promise(requestAnimationFrame);
		const one = (s) => document.querySelector(s), all = (s) => [...document.querySelectorAll(s)];
		const texts = (s) => all(s).filter((e) => e.checkVisibility()).map((e) => e.textContent);
		return String(` + expression + `);
	})()`}, &reply)
	if reply.ExceptionDetails != nil {
		b.t.Fatalf("%s: %s", expression, reply.ExceptionDetails)
	}
	return reply.Result.Value
}

func (b *browser) want(expression, want string) {
	b.t.Helper()
	if got := b.eval(expression); got != want {
		b.t.Errorf("%s\n got %q\nwant %q", expression, got, want)
	}
}

// drag moves the mouse across an element, between two shares of its width.
func (b *browser) drag(selector string, from, to float64) {
	b.t.Helper()
	var box struct{ X, Y, Width, Height float64 }
	found := "one(`" + selector + "`)"
	b.eval(found + `.scrollIntoView({block: "nearest"})`)
	must(b.t, json.Unmarshal([]byte(b.eval("JSON.stringify("+found+".getBoundingClientRect())")), &box))
	mouse := func(kind string, share float64) {
		b.call("Input.dispatchMouseEvent", object{"type": kind, "x": box.X + share*box.Width, "y": box.Y + box.Height/2, "button": "left", "clickCount": 1}, nil)
	}
	mouse("mousePressed", from)
	mouse("mouseMoved", to)
	mouse("mouseReleased", to)
}

func (b *browser) click(selector string) {
	b.t.Helper()
	b.drag(selector, 0.5, 0.5)
}

func (b *browser) write(selector, text string) {
	b.t.Helper()
	b.click(selector)
	b.call("Input.insertText", object{"text": text}, nil)
}

func (b *browser) press(key string) {
	b.call("Input.dispatchKeyEvent", object{"type": "keyDown", "key": key}, nil)
	b.call("Input.dispatchKeyEvent", object{"type": "keyUp", "key": key}, nil)
}

// screenshot saves the window among the test's artifacts, which go test -artifacts keeps.
func (b *browser) screenshot(name string) {
	b.t.Helper()
	b.eval("0")
	var shot struct{ Data []byte }
	b.call("Page.captureScreenshot", object{}, &shot)
	must(b.t, os.WriteFile(filepath.Join(b.t.ArtifactDir(), name+".png"), shot.Data, 0o644))
}
