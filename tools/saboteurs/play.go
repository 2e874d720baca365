package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

// realPath keeps the PATH on which the real iptables is.
const realPath = "SABOTEUR_REAL_PATH"

func command(name string, args ...string) *exec.Cmd {
	c := exec.Command(name, args...)
	c.Stdout, c.Stderr = os.Stdout, os.Stderr
	return c
}

// shell ignores a failure, since most of its commands fail when there is nothing to do.
func shell(script string, input []byte) {
	if script != "" {
		c := command("sh", "-c", script)
		c.Stdin = bytes.NewReader(input)
		_ = c.Run()
	}
}

// playProxy stands in for kube-proxy, whose real program is in the folder.
func (s saboteur) playProxy(folder string, args []string) error {
	program := filepath.Join(folder, realProgram)
	if slices.Contains(args, "--version") {
		return command(program, args...).Run()
	}
	if s.nft != "" {
		if err := command("nft", s.nft).Run(); err != nil {
			return fmt.Errorf("the saboteur's own rules: %w", err)
		}
	}
	shell(s.atStart, nil)
	if len(s.answers)+len(s.queries) > 0 || s.delay > 0 {
		kubeconfig, err := s.interpose(os.Getenv("KUBECONFIG"))
		if err != nil {
			return err
		}
		args = append(args, "--kubeconfig="+kubeconfig, "--kube-api-content-type=application/json")
	}
	proxy := command(program, append(args, s.flags...)...)
	if len(s.rules) > 0 || s.afterSync != "" {
		proxy.Env = append(os.Environ(), realPath+"="+os.Getenv("PATH"), "PATH="+folder+":"+os.Getenv("PATH"))
	}
	stopping := make(chan os.Signal, 1)
	signal.Notify(stopping, syscall.SIGTERM)
	if err := proxy.Start(); err != nil {
		return err
	}
	go func() { _ = proxy.Process.Signal(<-stopping) }()
	defer shell(s.atStop, nil)
	return proxy.Wait()
}

// playRestore stands in for iptables-restore or ip6tables-restore.
func (s saboteur) playRestore(name string, args []string) error {
	rules, err := io.ReadAll(os.Stdin)
	err = errors.Join(err, os.Setenv("PATH", os.Getenv(realPath)), os.Setenv("KUBE_PROXY_PID", fmt.Sprint(os.Getppid())))
	restore := command(name, args...)
	restore.Stdin = bytes.NewReader(edited(rules, s.rules))
	if err := errors.Join(err, restore.Run()); err != nil {
		return err
	}
	shell(s.afterSync, rules)
	return nil
}

var serverURL = regexp.MustCompile(`http://127\.0\.0\.1:\d+`)

// interpose serves the API as the saboteur is to see it, on the node's loopback link, and returns a kubeconfig for that.
func (s saboteur) interpose(kubeconfig string) (string, error) {
	text, err := os.ReadFile(kubeconfig)
	if err != nil {
		return "", err
	}
	api, err := url.Parse(string(serverURL.Find(text)))
	if err != nil {
		return "", err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: &httputil.ReverseProxy{
		FlushInterval: -1,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(api)
			r.Out.URL.RawQuery = string(edited([]byte(r.In.URL.RawQuery), s.queries))
			r.Out.Header.Del("Accept-Encoding")
		},
		ModifyResponse: func(r *http.Response) error {
			r.Header.Del("Content-Length")
			r.Body, r.ContentLength = &editedBody{Closer: r.Body, lines: bufio.NewReader(r.Body), overlay: s.overlay}, -1
			return nil
		},
	}}
	go func() { _ = server.Serve(listener) }()
	own := kubeconfig + "-" + strings.TrimPrefix(listener.Addr().String(), "127.0.0.1:")
	return own, os.WriteFile(own, serverURL.ReplaceAll(text, []byte("http://"+listener.Addr().String())), 0o600)
}

// editedBody is an answer of the API's, edited line by line. A watch has one event on each.
type editedBody struct {
	io.Closer
	overlay
	lines *bufio.Reader
	next  []byte
}

func (b *editedBody) Read(p []byte) (int, error) {
	if len(b.next) == 0 {
		line, err := b.lines.ReadBytes('\n')
		if len(line) == 0 {
			return 0, err
		}
		time.Sleep(b.delay)
		b.next = edited(line, b.answers)
	}
	n := copy(p, b.next)
	b.next = b.next[n:]
	return n, nil
}
