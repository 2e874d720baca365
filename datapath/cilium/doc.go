// Package cilium runs a user's compiled Cilium programs, bpf_host.o and
// bpf_sock.o, under the native agent's planner. It loads them, and writes their
// maps by the rules of their version. None of Cilium's own agent runs.
//
// It is part of the testbed's machinery and is not a promised API.
package cilium

//go:generate go tool bpf2go -cc clang-19 -strip llvm-strip-19 -target bpfel -no-global-types relay bpf/relay.c -- -mcpu=v3 -nostdinc -Wall -Wextra -Werror
