package files_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"github.com/throughline/throughline/internal/files"
)

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v\nwant one with %s", err, part)
	}
}

func gzipped(t *testing.T, text string) string {
	t.Helper()
	var buf bytes.Buffer
	z := gzip.NewWriter(&buf)
	_, err := io.WriteString(z, text)
	if err := errors.Join(err, z.Close()); err != nil {
		t.Fatal(err)
	}
	return buf.String()
}

func TestTextUndoesEncodings(t *testing.T) {
	for _, want := range []string{"", "a", "name: größe 🙂\r\n"} {
		inputs := map[string]string{"plain": want, "mark": "\uFEFF" + want, "gzip": gzipped(t, want)}
		for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
			for _, mark := range []unicode.BOMPolicy{unicode.UseBOM, unicode.IgnoreBOM} {
				encoding := unicode.UTF16(order, mark)
				text, err := encoding.NewEncoder().String(want)
				if err != nil {
					t.Fatal(err)
				}
				inputs[fmt.Sprint(encoding)], inputs[fmt.Sprint(encoding, " in gzip")] = text, gzipped(t, text)
			}
		}
		for name, input := range inputs {
			if got, err := files.Text(strings.NewReader(input)); err != nil || string(got) != want {
				t.Errorf("%s: got %q and %v, want %q", name, got, err, want)
			}
		}
	}
}

func TestLongCompressedTextIsWhole(t *testing.T) {
	part := counting(1 << 20)
	member := gzipped(t, part)
	for _, mib := range []int{16, 17} { // at and past what is kept unmeasured
		stored, want := strings.Repeat(member, mib), strings.Repeat(part, mib)
		if got, err := files.Text(strings.NewReader(stored)); err != nil || string(got) != want {
			t.Errorf("%d MiB from a stream: got %d bytes and %v", mib, len(got), err)
		}
		if got, err := files.Read(saved(t, stored)); err != nil || string(got) != want {
			t.Errorf("%d MiB from a file: got %d bytes and %v", mib, len(got), err)
		}
	}
}

func TestTextReportsBrokenStreams(t *testing.T) {
	whole := gzipped(t, "some text")
	for _, cut := range []int{2, len(whole) - 3} {
		_, err := files.Text(strings.NewReader(whole[:cut]))
		wantError(t, err, "compressed data: unexpected EOF")
	}
	if _, err := files.Text(iotest.ErrReader(io.ErrClosedPipe)); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v, want the reader's error", err)
	}
}

type even int

func (e *even) UnmarshalJSON(data []byte) error {
	if !strings.ContainsAny(string(data[len(data)-1:]), "02468") {
		return fmt.Errorf("%s is odd", data)
	}
	*e = even(data[len(data)-1] - '0')
	return nil
}

type recipe struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	Parts   []struct {
		Count int  `json:"count"`
		Pairs even `json:"pairs"`
	} `json:"parts"`
}

var strict = files.Format{Name: "recipe", Field: "version", Version: 2, Strict: true}

func TestDecodeNamesPlaceAndCause(t *testing.T) {
	const head = "{\"version\": 1, \"name\": \"colour\",\n \"parts\": [{\"count\": 3},\n"
	for text, want := range map[string]string{
		" \n":                             "empty, but a recipe was expected",
		"null":                            `not a recipe: it has no "version" number`,
		`{"version": "1"}`:                `not a recipe: it has no "version" number`,
		`{"version": 0}`:                  `not a recipe: it has no "version" number`,
		`{"version": 3, "added": true}`:   "recipe version 3 is newer than this release reads (2): upgrade throughline",
		"[1]":                             "line 1, column 1: the document cannot be a JSON array",
		`{"version": 1} {}`:               "line 1, column 16: invalid character '{' after top-level value",
		head + "  {count: 1}]}":           "line 3, column 4: invalid character 'c'",
		head + `  {"count": 1}`:           "line 3, column 14: unexpected end of JSON input",
		head + `  {"count": "1"}]}`:       "line 3, column 15: field parts.count cannot be a JSON string",
		head + `  {"size": 1}]}`:          `line 3, column 4: unknown field "parts[1].size"`,
		head + `  {"colour": 1}]}`:        `line 3, column 4: unknown field "parts[1].colour"`,
		head + `  {"name": {"a": [1]}}]}`: `line 3, column 4: unknown field "parts[1].name"`,
		head + `  {}], "parts": []}`:      `line 3, column 8: duplicate field "parts"`,
		head + `  {"pairs": 3}, {}]}`:     "line 3, column 4: 3 is odd",
	} {
		wantError(t, strict.Decode([]byte(text), new(recipe)), want)
	}
}

func TestOnlyAStrictFormatRefusesUnknownFields(t *testing.T) {
	lenient := strict
	lenient.Strict = false
	var got recipe
	if err := lenient.Decode([]byte(`{"version": 2, "name": "soup", "added": 1}`), &got); err != nil || got.Name != "soup" {
		t.Errorf("got %+v and %v", got, err)
	}
	wantError(t, lenient.Decode([]byte("{\"version\": 2,\n\"parts\": [{\"pairs\": 1}]}"), &got), "line 2, column 12: 1 is odd")
}

func TestLoadNamesTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "recipe.json")
	if err := strict.Load(path, new(recipe)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v for a missing file", err)
	}
	if err := files.Write(path, []byte("\uFEFF{\r\n  \"version\": 1,,\r\n}")); err != nil {
		t.Fatal(err)
	}
	wantError(t, strict.Load(path, new(recipe)), path+": line 2, column 16: ")
	wantError(t, strict.Load(filepath.Dir(path), new(recipe)), "is a directory")
}
