package filter

//go:generate go tool bpf2go -cc clang-19 -strip llvm-strip-19 -target bpfel -no-global-types bpf bpf/filter.c -- -mcpu=v3 -nostdinc -fno-strict-aliasing -Wall -Werror -I../../../internal/kernel/bpf
