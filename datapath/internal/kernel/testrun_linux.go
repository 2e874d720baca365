package kernel

import (
	"encoding/binary"
	"os"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

// testRunAttr is the part of union bpf_attr for BPF_PROG_TEST_RUN. Its pointers are as wide as on the 64-bit machines that are built for.
type testRunAttr struct {
	program, result, sizeIn, sizeOut uint32
	in, out                          unsafe.Pointer
	repeat, duration                 uint32
	contextSize, _                   uint32
	context, _                       unsafe.Pointer
}

// testRun rewrites the frame in place, within its capacity. It makes one system call
// and allocates nothing, where the library's Run makes three; a simulation does little else.
func testRun(program *ebpf.Program, device int, frame []byte) (Fate, []byte, error) {
	var context [ingressIndexAt + 4]byte
	binary.NativeEndian.PutUint32(context[ingressIndexAt:], uint32(device))
	data := unsafe.Pointer(unsafe.SliceData(frame))
	attr := testRunAttr{
		program: uint32(program.FD()), sizeIn: uint32(len(frame)), sizeOut: uint32(cap(frame)), in: data, out: data,
		contextSize: uint32(len(context)), context: unsafe.Pointer(&context),
	}
	if _, _, errno := unix.RawSyscall(unix.SYS_BPF, unix.BPF_PROG_TEST_RUN, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr)); errno != 0 {
		return 0, nil, os.NewSyscallError("bpf", errno)
	}
	return Fate(attr.result), frame[:attr.sizeOut], nil
}
