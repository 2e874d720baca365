package files_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/throughline/throughline/internal/files"
)

func saved(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := files.Write(path, []byte(content)); err != nil {
		t.Fatal(err)
	}
	return path
}

// counting returns text of the given size that compresses as records do.
func counting(size int) string {
	var b strings.Builder
	for i := 0; b.Len() < size; i++ {
		b.WriteString(`{"number":` + strconv.Itoa(i*7919) + "}\n")
	}
	return b.String()[:size]
}

// refusedCheaply wants the error from a read that allocates less than 64 MiB in all.
func refusedCheaply(t *testing.T, cause string, read func() error) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := read()
	runtime.ReadMemStats(&after)
	wantError(t, err, cause)
	if spent := (after.TotalAlloc - before.TotalAlloc) >> 20; spent >= 64 {
		t.Errorf("%q took %d MiB", cause, spent)
	}
}

// endless is a stream of text that never ends.
type endless struct{}

func (endless) Read(p []byte) (int, error) {
	for n := copy(p, "y"); n < len(p); {
		n += copy(p[n:], p[:n])
	}
	return len(p), nil
}

func TestWhatIsTooLargeIsRefusedWithoutBeingKept(t *testing.T) {
	sparse := saved(t, "")
	if err := os.Truncate(sparse, files.MaxSize+1); err != nil {
		t.Fatal(err)
	}
	limit := files.Limit{Size: 80 << 20}
	for path, cause := range map[string]string{
		sparse:      ": larger than the limit of 80 MiB",
		"/dev/zero": ": not text",
		saved(t, strings.Repeat(gzipped(t, strings.Repeat(" ", 1<<20)), 70)): ": compressed data: larger than the limit of 250 times",
		saved(t, strings.Repeat(gzipped(t, counting(1<<20)), 81)):            ": compressed data: larger than the limit of 80 MiB",
	} {
		refusedCheaply(t, path+cause, func() error { _, err := limit.Read(path); return err })
	}
	refusedCheaply(t, "larger than the limit of 80 MiB", func() error { _, err := limit.Stream(endless{}); return err })
}

func TestARecordingMayOutgrowTheLimitInProportionToItsFile(t *testing.T) {
	limit := files.Limit{Size: 1 << 20, Recording: true}
	want := counting(3 << 20)
	if got, err := limit.Read(saved(t, gzipped(t, want))); err != nil || string(got) != want {
		t.Errorf("got %d bytes and %v", len(got), err)
	}
	_, err := limit.Read(saved(t, gzipped(t, strings.Repeat(counting(2000), 1000))))
	wantError(t, err, "larger than the limit of 1 MiB")
}

type wide struct {
	Version int `json:"version"`
	embedded
	Named map[string]*[40]string `json:"named,omitempty"`
	Any   any                    `json:"any,omitempty"`
}

type embedded struct {
	Rows []row `json:"rows"`
}

type row struct {
	Cells [40]string `json:"cells,omitzero"`
	Rows  []row      `json:"rows,omitempty"`
}

func TestEmptyEntriesCannotFillTheMemory(t *testing.T) {
	lenient := files.Format{Name: "table", Field: "version", Version: 1}
	many := func(item string) string { return strings.Repeat(item+",", 500_000) + item }
	for _, field := range []string{
		`"rows":[` + many("{}") + "]", `"ROWS":[` + many("0") + "]", `"\u0072ows":[` + many(`"\"]"`) + "]",
		`"rows":[{"rows":[` + many("null") + "]}]", `"named":{` + many(`"":[]`) + "}", `"any":[` + many("{}") + "]",
	} {
		text := []byte(`{"version":1,` + field + "}")
		refusedCheaply(t, "more than the limit of 16 MiB and 4 times", func() error { return lenient.Decode(text, new(wide)) })
		refusedCheaply(t, "line 1, column", func() error { return files.DecodeStrict(text, new(wide)) })
	}
	var got wide
	text := `{"version":1,"unknown":[` + many("{}") + `],"rows":[{"cells":["` + many("{}") + `"]}]}`
	if err := lenient.Decode([]byte(text), &got); err != nil || len(got.Rows) != 1 {
		t.Errorf("what takes no memory: got %d rows and %v", len(got.Rows), err)
	}
}

func TestSaveWritesNothingThatLoadRefuses(t *testing.T) {
	format := files.Format{Name: "table", Field: "version", Version: 1}
	for name, refused := range map[string]wide{
		"empty.json":     {Version: 1, embedded: embedded{make([]row, 50_000)}},
		"spaces.json.gz": {Version: 1, Any: strings.Repeat(" ", 8<<20)},
	} {
		path := filepath.Join(t.TempDir(), name)
		if err := format.Save(path, wide{Version: 1, Any: "kept"}); err != nil {
			t.Fatal(err)
		}
		wantError(t, format.Save(path, refused), "could not be read again")
		var got wide
		if err := format.Load(path, &got); err != nil || got.Any != "kept" {
			t.Errorf("%s: got %v and %v", name, got.Any, err)
		}
	}
}

func TestCostlyYAMLIsRefusedBeforeItIsDecoded(t *testing.T) {
	var keys strings.Builder
	for i := range 5001 {
		fmt.Fprintf(&keys, "k%d: 1\n", i)
	}
	for text, cause := range map[string]string{
		"a: &a " + strings.Repeat("x", 900_000) + "\nb: [" + strings.Repeat("*a,", 1000) + "]": "line 2: aliases expand to more than",
		"a: &a [*a]":                                        "line 1: the alias *a contains itself",
		"[" + strings.Repeat("0,", 1<<20) + "]":             "more than the limit of 200000 fields",
		strings.Repeat("---\r\n", 1<<20):                    "more than the limit of 200000 fields",
		strings.Repeat("[", 300) + strings.Repeat("]", 300): "nested deeper",
		strings.Repeat("a: 1\n", 5000):                      `line 2: the key "a" is already on line 1`,
		keys.String():                                       "more than the limit of 5000 keys",
		strings.Repeat("#", 8<<20+1):                        "larger than the limit of 8 MiB",
	} {
		path := saved(t, text)
		refusedCheaply(t, cause, func() error { _, err := files.ReadYAML(path); return err })
	}
	const fine = "\ufeff---\r\na: &a {b: 1}\r\nc: {<<: *a}\r\n---\r\n"
	if got, err := files.ReadYAML(saved(t, fine)); err != nil || "\ufeff"+string(got) != fine {
		t.Errorf("got %q and %v", got, err)
	}
}
