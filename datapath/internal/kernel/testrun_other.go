//go:build !linux

package kernel

import "github.com/cilium/ebpf"

func testRun(*ebpf.Program, int, []byte) (Fate, []byte, error) { return 0, nil, errNeedsLinux }
