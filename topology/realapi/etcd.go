package realapi

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/throughline/throughline/internal/awake"
)

// patience bounds each wait for the server.
const patience = 2 * time.Minute

// etcd is a client of the JSON gateway of etcd's API. A revision there is a resource version here.
type etcd struct{ transport http.RoundTripper }

// span selects a key or, with an end, all keys up to that.
type span struct {
	Key []byte `json:"key"`
	End []byte `json:"range_end,omitempty"`
}

var allKeys = span{[]byte{0}, []byte{0}}

// entry is a version of a key.
type entry struct {
	Key      []byte `json:"key"`
	Value    []byte `json:"value"`
	Revision int64  `json:"mod_revision,string"`
}

// answer has the fields that are needed of any call.
type answer struct {
	Header struct {
		Revision int64 `json:"revision,string"`
	} `json:"header"`
	Entries []entry `json:"kvs"`
}

func (e etcd) open(ctx context.Context, method string, arguments any) (io.ReadCloser, error) {
	body, err := json.Marshal(arguments)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, etcdURL+"/v3/"+method, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := e.transport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("etcd: %w", err)
	}
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(response.Body) // the status alone will do
		_ = response.Body.Close()
		return nil, fmt.Errorf("etcd: %s: %s: %.200s", method, response.Status, text)
	}
	return response.Body, nil
}

func (e etcd) call(method string, arguments any) (a answer, err error) {
	ctx, cancel := awake.WithTimeout(context.Background(), patience)
	defer cancel()
	body, err := e.open(ctx, method, arguments)
	if err != nil {
		return a, err
	}
	defer func() { _ = body.Close() }()
	text, err := io.ReadAll(body)
	if err == nil {
		err = json.Unmarshal(text, &a)
	}
	return a, err
}

func (e etcd) everything() (answer, error) { return e.call("kv/range", allKeys) }

func (e etcd) revision() (int64, error) {
	a, err := e.call("kv/range", span{Key: []byte("none")})
	return a.Header.Revision, err
}

// set deletes the key if the value is nil. It returns the revision of the change.
func (e etcd) set(key, value []byte) (int64, error) {
	method, arguments := "kv/put", map[string][]byte{"key": key, "value": value}
	if value == nil {
		method, arguments = "kv/deleterange", map[string][]byte{"key": key}
	}
	a, err := e.call(method, arguments)
	return a.Header.Revision, err
}

// event is one change. A deletion has its last value in Previous.
type event struct {
	Type     string `json:"type"`
	Entry    entry  `json:"kv"`
	Previous entry  `json:"prev_kv"`
}

// watch tells of every change after a revision, in order, until it fails. No revision is split between two calls.
func (e etcd) watch(ctx context.Context, after int64, tell func([]event) error) error {
	type creation struct {
		span
		Start    int64 `json:"start_revision"`
		Previous bool  `json:"prev_kv"`
	}
	stream, err := e.open(ctx, "watch", map[string]creation{"create_request": {allKeys, after + 1, true}})
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	for decoder := json.NewDecoder(stream); ; {
		var message struct {
			Error  json.RawMessage `json:"error"`
			Result struct {
				Canceled bool    `json:"canceled"`
				Events   []event `json:"events"`
			} `json:"result"`
		}
		if err := decoder.Decode(&message); err != nil {
			return fmt.Errorf("watch etcd: %w", err)
		}
		if message.Error != nil || message.Result.Canceled {
			return fmt.Errorf("etcd ended the watch: %.200s", message.Error)
		}
		if len(message.Result.Events) > 0 {
			if err := tell(message.Result.Events); err != nil {
				return err
			}
		}
	}
}
