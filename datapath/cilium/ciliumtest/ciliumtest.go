// Package ciliumtest provides stand-ins for Cilium's objects: a small load
// balancer of the project's own, in the form of each release. It is not a promised API.
package ciliumtest

import (
	"os"
	"path/filepath"
	"testing"
)

//go:generate go tool bpf2go -cc clang-19 -strip llvm-strip-19 -target bpfel -no-global-types v16 ../bpf/fixture.c -- -mcpu=v3 -nostdinc -Wall -Wextra -Werror -DVERSION=16
//go:generate go tool bpf2go -cc clang-19 -strip llvm-strip-19 -target bpfel -no-global-types v17 ../bpf/fixture.c -- -mcpu=v3 -nostdinc -Wall -Wextra -Werror -DVERSION=17
//go:generate go tool bpf2go -cc clang-19 -strip llvm-strip-19 -target bpfel -no-global-types v18 ../bpf/fixture.c -- -mcpu=v3 -nostdinc -Wall -Wextra -Werror -DVERSION=18
//go:generate go tool bpf2go -cc clang-19 -strip llvm-strip-19 -target bpfel -no-global-types v19 ../bpf/fixture.c -- -mcpu=v3 -nostdinc -Wall -Wextra -Werror -DVERSION=19

// SNAT is the source-NAT address that is compiled into the stand-ins.
const SNAT = "192.0.2.9"

// Object returns a copy of the stand-in for both objects of release 1.MINOR, from 16 to 19.
func Object(minor int) []byte {
	return append([]byte(nil), map[int][]byte{16: _V16Bytes, 17: _V17Bytes, 18: _V18Bytes, 19: _V19Bytes}[minor]...)
}

// Folder returns a temporary folder that has the given content as both objects.
func Folder(t *testing.T, object []byte) string {
	t.Helper()
	dir := t.TempDir()
	for _, name := range []string{"bpf_host.o", "bpf_sock.o"} {
		if err := os.WriteFile(filepath.Join(dir, name), object, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}
