// Package files reads the documents that users bring and writes the ones that
// a run leaves, so that every format is bounded, reports faults by place, and
// is replaced atomically.
package files

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize bounds any one document whose format has no lower limit.
const MaxSize = 512 << 20

const (
	// maxRatio is how many times its own size a gzip file may hold, beyond its first MiB. Records of
	// some length cannot compress better, even if they are all the same.
	maxRatio = 250
	// recordingRatio is the same for the part of a recording that lies past its limit.
	recordingRatio = 50
	// unmeasured is how much of a document is kept in memory before the whole is known to be within its limit.
	unmeasured = 16 << 20
)

// The reasons for which a document is refused unread.
var (
	ErrTooLarge = errors.New("larger than the limit")
	ErrNotText  = errors.New("not text: it has a zero byte")
)

// Limit says which documents may be read. One that is past it is refused without having been held in memory.
type Limit struct {
	// Size bounds the bytes of the file, and of what it holds if it is compressed.
	Size int64
	// Recording lets a compressed file hold more than Size, in proportion to its own size.
	Recording bool
	// Binary leaves the bytes as they are. Otherwise they must be text.
	Binary bool
	// Check, if set, is shown each piece of the document once, in order, and may refuse it.
	Check func(piece []byte) error
}

// Read reads the text file at path, of up to MaxSize.
func Read(path string) ([]byte, error) { return Limit{Size: MaxSize}.Read(path) }

// Text is Read for a stream.
func Text(r io.Reader) ([]byte, error) { return Limit{Size: MaxSize}.Stream(r) }

// Read returns the file's text as UTF-8. It undoes gzip, a byte-order mark and
// UTF-16, which editors and shells add by themselves.
func (l Limit) Read(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	data, err := l.Stream(f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, nil
}

// Stream is Read for what is open already.
func (l Limit) Stream(r io.Reader) ([]byte, error) {
	file, start, size := regular(r)
	if size > l.Size {
		return nil, l.tooLarge()
	}
	text, err := l.open(r)
	if err != nil {
		return nil, err
	}
	head, err := io.ReadAll(io.LimitReader(text, unmeasured))
	if err != nil || len(head) < unmeasured {
		return head, err
	}
	if file == nil {
		return spool(io.MultiReader(bytes.NewReader(head), text))
	}
	rest, err := io.Copy(io.Discard, text)
	if err != nil {
		return nil, err
	}
	l.Check = nil
	text, err = l.open(io.NewSectionReader(file, start, size))
	if err != nil {
		return nil, err
	}
	return readExactly(text, unmeasured+rest)
}

// regular returns r with the place and the size of its unread part, if it can be read twice.
func regular(r io.Reader) (file *os.File, start, size int64) {
	file, ok := r.(*os.File)
	if !ok {
		return nil, 0, 0
	}
	info, statErr := file.Stat()
	start, seekErr := file.Seek(0, io.SeekCurrent)
	if statErr != nil || seekErr != nil || !info.Mode().IsRegular() {
		return nil, 0, 0
	}
	return file, start, info.Size() - start
}

// spool keeps a long stream in a file without a name until its end has come.
func spool(r io.Reader) ([]byte, error) {
	f, err := os.CreateTemp("", "throughline-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	if err := os.Remove(f.Name()); err != nil {
		return nil, err
	}
	size, err := io.Copy(f, r)
	if err != nil {
		return nil, err
	}
	return readExactly(io.NewSectionReader(f, 0, size), size)
}

func readExactly(r io.Reader, size int64) ([]byte, error) {
	data := make([]byte, size)
	_, err := io.ReadFull(r, data)
	return data, err
}

// Measure fails as Read would, but keeps nothing.
func (l Limit) Measure(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	if err := l.measure(f); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (l Limit) measure(r io.Reader) error {
	text, err := l.open(r)
	if err == nil {
		_, err = io.Copy(io.Discard, text)
	}
	return err
}

func (l Limit) tooLarge() error { return fmt.Errorf("%w of %d MiB", ErrTooLarge, l.Size>>20) }

// open returns the document in r, as a reader that fails where the limit is passed.
func (l Limit) open(r io.Reader) (io.Reader, error) {
	stored := &metered{r: r, check: func(total int64, _ []byte) error {
		if total > l.Size {
			return l.tooLarge()
		}
		return nil
	}}
	content := bufio.NewReader(stored)
	magic, _ := content.Peek(2) // reading meets the same error
	if bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		z, err := gzip.NewReader(content)
		if err != nil {
			return nil, fmt.Errorf("compressed data: %w", err)
		}
		content = bufio.NewReader(&metered{r: z, subject: "compressed data: ", check: func(total int64, _ []byte) error {
			return l.checkExpansion(stored.total, total)
		}})
	}
	if l.Binary {
		return content, nil
	}
	return &metered{r: asUTF8(content), check: l.checkText}, nil
}

func (l Limit) checkExpansion(stored, expanded int64) error {
	switch {
	case expanded > 1<<20+maxRatio*stored:
		return fmt.Errorf("%w of %d times the file's own size", ErrTooLarge, maxRatio)
	case expanded > l.Size && (!l.Recording || expanded > recordingRatio*stored):
		return l.tooLarge()
	}
	return nil
}

func (l Limit) checkText(_ int64, piece []byte) error {
	if bytes.IndexByte(piece, 0) >= 0 {
		return ErrNotText
	}
	if l.Check != nil {
		return l.Check(piece)
	}
	return nil
}

// asUTF8 undoes a byte-order mark and UTF-16.
func asUTF8(r *bufio.Reader) io.Reader {
	// Every format starts with ASCII, so a zero byte there is UTF-16 without its mark.
	var unmarked transform.Transformer = transform.Nop
	start, _ := r.Peek(2) // reading meets the same error
	switch {
	case len(start) < 2, start[0] != 0 && start[0] < 0x80 && start[1] != 0:
		return r
	case start[0] != 0 && start[1] == 0:
		unmarked = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	case start[0] == 0 && start[1] != 0:
		unmarked = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	}
	return transform.NewReader(r, unicode.BOMOverride(unmarked))
}

// metered shows check what it reads, with the total so far. Its first error is final.
type metered struct {
	r     io.Reader
	check func(total int64, piece []byte) error
	// subject begins the text of its errors.
	subject string
	total   int64
	err     error
}

func (m *metered) Read(p []byte) (int, error) {
	if m.err != nil {
		return 0, m.err
	}
	n, err := m.r.Read(p)
	m.total += int64(n)
	if refused := m.check(m.total, p[:n]); refused != nil {
		n, err = 0, refused
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("%s%w", m.subject, err)
	}
	m.err = err
	return n, err
}
