package vm

import (
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// initName is where the kernel finds its first process, and that process's argv[0].
const initName = "/init"

// writeInitramfs writes the guest's first file system: the executable, the modules and the orders.
func writeInitramfs(w io.Writer, executable string, modules []string, o orders) error {
	if err := checkStatic(executable); err != nil {
		return err
	}
	a := archive{w: w}
	a.copy(initName[1:], executable)
	for _, path := range modules {
		o.Boot = append(o.Boot, filepath.Base(path))
		a.copy(filepath.Base(path), path)
	}
	text, err := json.Marshal(o)
	a.add(ordersFile, text)
	a.add("TRAILER!!!", nil)
	return errors.Join(err, a.err)
}

func checkStatic(executable string) error {
	file, err := elf.Open(executable)
	if err != nil {
		return err
	}
	if file.Section(".interp") != nil {
		err = errors.New("this program is the guest's first, and must be built with CGO_ENABLED=0")
	}
	return errors.Join(err, file.Close())
}

// archive writes executable files in cpio's newc format, and keeps its first error.
type archive struct {
	w     io.Writer
	files int
	err   error
}

func (a *archive) copy(name, path string) {
	if a.err == nil {
		var data []byte
		data, a.err = os.ReadFile(path)
		a.add(name, data)
	}
}

func (a *archive) add(name string, data []byte) {
	const regular, links = 0o100755, 1
	a.files++
	header := []byte("070701")
	// Inode, mode, owner, group, links, time, size, two device numbers of two parts, the name's size, and a checksum.
	for _, field := range []int{a.files, regular, 0, 0, links, 0, len(data), 0, 0, 0, 0, len(name) + 1, 0} {
		header = fmt.Appendf(header, "%08x", field)
	}
	header = append(append(header, name...), 0)
	for _, part := range [][]byte{header, make([]byte, -len(header)&3), data, make([]byte, -len(data)&3)} {
		if a.err == nil {
			_, a.err = a.w.Write(part)
		}
	}
}
