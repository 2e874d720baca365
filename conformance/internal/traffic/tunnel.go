package traffic

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/throughline/throughline/conformance/internal/certificate"
)

// handshakeRecord is the first byte of a ClientHello.
const handshakeRecord = 0x16

// X25519 alone keeps a handshake cheap, and its first message within one segment.
var curves = []tls.CurveID{tls.X25519}

var backendTLS = sync.OnceValues(func() (*tls.Config, error) {
	made, err := certificate.New(certificate.OfBackends, "backend.test")
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(made.Certificate, made.Key)
	return &tls.Config{Certificates: []tls.Certificate{pair}, CurvePreferences: curves, SessionTicketsDisabled: true}, err
})

// tunnel is TLS between a connection and its handler: a Handler to the one, and a Conn to the other. The library's
// handshake blocks, so it runs on a goroutine of its own, but only while the caller of the tunnel waits for it.
type tunnel struct {
	outer Conn
	inner Handler
	tls   *tls.Conn
	// in has arrived and is unread, and out is yet to be sent.
	in, out []byte
	// resume lets the handshake go on, and yield says that it needs more or, once closed, that it is over.
	resume, yield         chan struct{}
	shaking, open, closed bool
	failure               error
}

// dialTLS returns a client's tunnel. It trusts any certificate: the rules judge which one it was shown.
func dialTLS(serverName string, inner Handler) *tunnel {
	t := &tunnel{inner: inner}
	t.tls = tls.Client(wire{t: t}, &tls.Config{ServerName: serverName, InsecureSkipVerify: true, CurvePreferences: curves})
	return t
}

func acceptTLS(config *tls.Config, outer Conn, inner Handler) *tunnel {
	t := &tunnel{outer: outer, inner: inner}
	t.tls = tls.Server(wire{t: t}, config)
	t.Connected()
	return t
}

// shown returns the common name of the server's certificate.
func (t *tunnel) shown() string {
	return t.tls.ConnectionState().PeerCertificates[0].Subject.CommonName
}

func (t *tunnel) Connected() {
	t.shaking, t.resume, t.yield = true, make(chan struct{}), make(chan struct{})
	go func() {
		defer close(t.yield)
		t.failure = t.tls.Handshake()
	}()
	t.awaitHandshake()
}

func (t *tunnel) awaitHandshake() {
	_, t.shaking = <-t.yield
	t.open = !t.shaking && t.failure == nil
	t.flush()
	switch {
	case t.closed || t.shaking:
	case t.open:
		t.inner.Connected()
	default:
		t.Ended()
	}
}

func (t *tunnel) flush() {
	if out := t.out; len(out) > 0 && !t.closed {
		t.out = nil
		t.outer.Write(out)
	}
}

func (t *tunnel) Received(data []byte, from netip.AddrPort) {
	t.in = append(t.in, data...)
	if t.shaking {
		t.resume <- struct{}{}
		t.awaitHandshake()
	}
	var plain [4096]byte
	for err := error(nil); err == nil && t.open && !t.closed; {
		var n int
		if n, err = t.tls.Read(plain[:]); n > 0 {
			t.inner.Received(plain[:n], from)
		}
		if _, waits := errors.AsType[net.Error](err); err != nil && !waits && !t.closed {
			t.Ended()
		}
	}
}

func (t *tunnel) Refused() { t.inner.Refused() }

// Ended takes a handshake that failed for a refusal.
func (t *tunnel) Ended() {
	if t.open {
		t.inner.Ended()
	} else {
		t.inner.Refused()
	}
}

func (t *tunnel) Connect()    { t.outer.Connect() }
func (t *tunnel) CloseWrite() { t.outer.CloseWrite() }

func (t *tunnel) Write(data []byte) {
	if _, err := t.tls.Write(data); err != nil && !t.closed {
		t.Ended()
	}
	t.flush()
}

func (t *tunnel) Close() {
	if t.open && !t.closed {
		_ = t.tls.CloseWrite() // it only adds to what is to be sent
		t.flush()
	}
	t.abandon()
	t.outer.Close()
}

func (t *tunnel) Reset() {
	t.abandon()
	t.outer.Reset()
}

func (t *tunnel) abandon() {
	if t.closed = true; t.shaking {
		t.resume <- struct{}{}
		t.awaitHandshake()
	}
}

// wire is the net.Conn beneath a tunnel's TLS, which needs only reads, writes and deadlines.
type wire struct {
	net.Conn
	t *tunnel
}

func (w wire) Read(p []byte) (int, error) {
	t := w.t
	for len(t.in) == 0 && t.shaking && !t.closed {
		t.yield <- struct{}{}
		<-t.resume
	}
	switch n := copy(p, t.in); {
	case t.closed:
		return 0, io.ErrClosedPipe
	case n == 0:
		return 0, os.ErrDeadlineExceeded // which the library lets its caller try again after
	default:
		t.in = slices.Delete(t.in, 0, n)
		return n, nil
	}
}

func (w wire) Write(p []byte) (int, error) {
	w.t.out = append(w.t.out, p...)
	return len(p), nil
}

func (wire) SetWriteDeadline(time.Time) error { return nil }
