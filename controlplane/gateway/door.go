package gateway

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/netip"
	"strings"
	"time"
)

// door is a port's net.Listener for the HTTP server. It does the TLS handshakes, and relays the connections of TLS listeners itself.
type door struct {
	net.Listener
	table func() *table
	log   *slog.Logger
	// requests has the connections that carry HTTP.
	requests chan net.Conn
	open     context.Context
	shut     context.CancelFunc
}

func newDoor(listener net.Listener, table func() *table, log *slog.Logger) *door {
	d := &door{Listener: listener, table: table, log: log, requests: make(chan net.Conn)}
	d.open, d.shut = context.WithCancel(context.Background())
	go d.admitAll()
	return d
}

func (d *door) Accept() (net.Conn, error) {
	select {
	case conn := <-d.requests:
		return conn, nil
	case <-d.open.Done():
		return nil, net.ErrClosed
	}
}

// Close also ends the connections that it relays.
func (d *door) Close() error {
	d.shut()
	return d.Listener.Close()
}

func (d *door) admitAll() {
	for d.open.Err() == nil {
		if conn, err := d.Listener.Accept(); err == nil {
			go d.admit(conn.(*net.TCPConn))
		} else {
			time.Sleep(10 * time.Millisecond) // it may be out of descriptors
		}
	}
}

// duplex is a connection whose sending side can end first.
type duplex interface {
	net.Conn
	CloseWrite() error
}

func (d *door) admit(raw *net.TCPConn) {
	if !d.table().secure {
		d.handOver(raw)
		return
	}
	_ = raw.SetDeadline(time.Now().Add(headerTimeout)) // a failure shows at the next read
	serverName, conn := peekServerName(raw)
	host := d.table().host(serverName)
	if host == nil {
		_ = raw.Close()
		return
	}
	if host.terminates {
		config := &tls.Config{Certificates: host.certificates, MinVersion: tls.VersionTLS12, SessionTicketsDisabled: true}
		if !host.relays {
			config.NextProtos = []string{"h2", "http/1.1"}
		}
		ended := tls.Server(conn, config)
		if conn = ended; ended.HandshakeContext(d.open) != nil {
			_ = raw.Close()
			return
		}
	}
	_ = raw.SetDeadline(time.Time{})
	if host.relays {
		d.relay(conn, host.backendFor(serverName, rand.New(sharedSource{})))
	} else {
		d.handOver(conn)
	}
}

func (d *door) handOver(conn net.Conn) {
	select {
	case d.requests <- conn:
	case <-d.open.Done():
		_ = conn.Close()
	}
}

func (d *door) relay(client duplex, to netip.AddrPort) {
	defer func() { _ = client.Close() }()
	if !to.IsValid() {
		return
	}
	backend, err := (&net.Dialer{Timeout: dialTimeout}).DialTCP(d.open, "tcp", netip.AddrPort{}, to)
	if err != nil {
		d.log.Warn("a backend did not answer", "backend", to, "error", err)
		return
	}
	cut := func() { _, _ = client.Close(), backend.Close() }
	defer cut()
	defer context.AfterFunc(d.open, cut)()
	ended := make(chan struct{}, 2)
	for _, way := range [][2]duplex{{client, backend}, {backend, client}} {
		go func() {
			if _, err := io.Copy(way[1], way[0]); err != nil || way[1].CloseWrite() != nil {
				cut()
			}
			ended <- struct{}{}
		}()
	}
	<-ended
	<-ended
}

// replayed is a connection whose first bytes are read again.
type replayed struct {
	duplex
	from io.Reader
}

func (r replayed) Read(p []byte) (int, error) { return r.from.Read(p) }

// mute keeps the alert of a handshake that is only looked at from the client.
type mute struct{ replayed }

func (mute) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }

// peekServerName reads a ClientHello, and returns a connection that still begins with it.
func peekServerName(conn duplex) (serverName string, unread duplex) {
	var seen bytes.Buffer
	_ = tls.Server(mute{replayed{conn, io.TeeReader(conn, &seen)}}, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			serverName = strings.ToLower(hello.ServerName)
			return nil, errors.ErrUnsupported
		},
	}).Handshake() // it is meant to fail
	return serverName, replayed{conn, io.MultiReader(&seen, conn)}
}
