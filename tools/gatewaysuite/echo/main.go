// Echo is the backend of the Gateway API's conformance suite. It says who it is and what it got, in the forms that
// the suite reads, over the protocol that its pod's environment asks for.
package main

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"net"
	"net/http"
	"os"
	"strings"
	"time"
)

type fields = map[string]any

// describe adds the pod's identity.
func describe(about fields) []byte {
	all := fields{"namespace": os.Getenv("NAMESPACE"), "pod": os.Getenv("POD_NAME"), "service": os.Getenv("SERVICE_NAME")}
	maps.Copy(all, about)
	text, _ := json.Marshal(all) // plain values
	return text
}

func main() {
	switch {
	case len(os.Args) > 1: // only the suite's DNS server is given arguments
		log.Fatal(serveDatagrams(":53", answerQuery))
	case os.Getenv("UDP_ECHO_SERVER") != "":
		log.Fatal(serveDatagrams(":"+cmp.Or(os.Getenv("UDP_PORT"), "8080"), func(request []byte) []byte { return describe(fields{"request": string(request)}) }))
	}
	serve := serveHTTP
	if os.Getenv("TCP_ECHO_SERVER") != "" {
		serve = serveLines
	}
	if file := os.Getenv("TLS_SERVER_CERT"); file != "" {
		pair, err := tls.LoadX509KeyPair(file, cmp.Or(os.Getenv("TLS_SERVER_PRIVKEY"), os.Getenv("TLS_SERVER_PRIV_KEY")))
		if err != nil {
			log.Fatal(err)
		}
		go func() {
			log.Fatal(serve(tls.NewListener(listen(":8443"), &tls.Config{Certificates: []tls.Certificate{pair}})))
		}()
	}
	log.Fatal(serve(listen(":3000")))
}

func listen(address string) net.Listener {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		log.Fatal(err)
	}
	return listener
}

func serveHTTP(listener net.Listener) error {
	return (&http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, list := range r.Header.Values("X-Echo-Set-Header") {
			for header := range strings.SplitSeq(list, ",") {
				name, value, _ := strings.Cut(strings.TrimSpace(header), ":")
				w.Header().Add(name, value)
			}
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(describe(fields{"path": r.RequestURI, "host": r.Host, "method": r.Method, "proto": r.Proto, "headers": r.Header}))
	})}).Serve(listener)
}

func serveLines(listener net.Listener) error {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		go converse(conn)
	}
}

func converse(conn net.Conn) {
	defer func() { _ = conn.Close() }()
	_, err := fmt.Fprintln(conn, "Gateway API Test TCP Server")
	secured, isTLS := conn.(*tls.Conn)
	about := fields{"isTLS": isTLS}
	if isTLS {
		about["tls"] = fields{"serverName": secured.ConnectionState().ServerName, "negotiatedProtocol": secured.ConnectionState().NegotiatedProtocol}
	}
	answers := map[string]any{"PING": "PONG", "IS_TLS": isTLS, "TEST": string(describe(about))}
	for lines := bufio.NewScanner(conn); err == nil && lines.Scan(); {
		_, err = fmt.Fprintln(conn, cmp.Or[any](answers[lines.Text()], lines.Text()))
	}
}

func serveDatagrams(address string, answer func([]byte) []byte) error {
	conn, err := net.ListenPacket("udp", address)
	for buffer := make([]byte, 1<<16); err == nil; {
		var n int
		var from net.Addr
		if n, from, err = conn.ReadFrom(buffer); err == nil {
			_, _ = conn.WriteTo(answer(buffer[:n]), from) // the client sees a loss
		}
	}
	return err
}

// answerQuery turns a DNS query into a response without records.
func answerQuery(query []byte) []byte {
	const flags, isResponse = 2, 0x80
	if len(query) > flags {
		query[flags] |= isResponse
	}
	return query
}
