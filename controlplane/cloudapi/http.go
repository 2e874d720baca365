package cloudapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// The API travels as JSON over HTTP. The first element of each path is its version.
const (
	balancersPath  = "/v1/balancers"
	operationsPath = "/v1/operations"

	maxBody     = 16 << 20
	callTimeout = 30 * time.Second
)

var statuses = []struct {
	err  error
	code int
}{
	{ErrInvalid, http.StatusBadRequest},
	{ErrNotFound, http.StatusNotFound},
	{ErrQuota, http.StatusTooManyRequests},
	{ErrUnavailable, http.StatusServiceUnavailable},
}

// Handler serves the API.
func Handler(api API) http.Handler {
	mux := http.NewServeMux()
	route := func(pattern string, call func(*http.Request) (any, error)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			result, err := call(r)
			if err != nil {
				http.Error(w, err.Error(), statusOf(err))
				return
			}
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(result) // the caller has gone
		})
	}
	route("GET "+balancersPath, func(r *http.Request) (any, error) { return api.List(r.Context()) })
	route("GET "+balancersPath+"/{name}", func(r *http.Request) (any, error) {
		return api.Describe(r.Context(), r.PathValue("name"))
	})
	route("POST "+operationsPath, func(r *http.Request) (any, error) {
		var w Write
		if err := json.NewDecoder(io.LimitReader(r.Body, maxBody)).Decode(&w); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
		}
		return api.Submit(r.Context(), w)
	})
	route("GET "+operationsPath+"/{id}", func(r *http.Request) (any, error) {
		id, err := strconv.ParseUint(r.PathValue("id"), 10, 64)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
		}
		return api.Operation(r.Context(), id)
	})
	return mux
}

func statusOf(err error) int {
	for _, s := range statuses {
		if errors.Is(err, s.err) {
			return s.code
		}
	}
	return http.StatusInternalServerError
}

// Dial returns a client of the API that is served at the URL. It sends nothing yet.
func Dial(address string) (API, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("%q is not a URL such as http://127.0.0.1:8080", address)
	}
	return client{strings.TrimSuffix(address, "/"), &http.Client{Timeout: callTimeout}}, nil
}

type client struct {
	base string
	http *http.Client
}

func (c client) List(ctx context.Context) ([]string, error) {
	return call[[]string](ctx, c, http.MethodGet, balancersPath, nil)
}

func (c client) Describe(ctx context.Context, name string) (Balancer, error) {
	return call[Balancer](ctx, c, http.MethodGet, balancersPath+"/"+url.PathEscape(name), nil)
}

func (c client) Submit(ctx context.Context, w Write) (Operation, error) {
	body, err := json.Marshal(w)
	if err != nil {
		return Operation{}, err
	}
	return call[Operation](ctx, c, http.MethodPost, operationsPath, body)
}

func (c client) Operation(ctx context.Context, id uint64) (Operation, error) {
	return call[Operation](ctx, c, http.MethodGet, operationsPath+"/"+strconv.FormatUint(id, 10), nil)
}

func call[T any](ctx context.Context, c client, method, path string, body []byte) (result T, err error) {
	req, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return result, err
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return result, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	defer func() { _ = resp.Body.Close() }()
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxBody))
	if err != nil {
		return result, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	if resp.StatusCode != http.StatusOK {
		return result, refusal(resp.StatusCode, strings.TrimSpace(string(data)))
	}
	if err := json.Unmarshal(data, &result); err != nil {
		return result, fmt.Errorf("the answer to %s %s is not the cloud API's: %w", method, path, err)
	}
	return result, nil
}

// refusal turns a status back into the error that the server had.
func refusal(code int, text string) error {
	for _, s := range statuses {
		if s.code == code {
			return fmt.Errorf("%w: %.200s", s.err, strings.TrimPrefix(text, s.err.Error()+": "))
		}
	}
	return fmt.Errorf("status %d: %.200s", code, text)
}
