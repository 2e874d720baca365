package kernel

//go:generate go tool bpf2go -cc clang-19 -strip llvm-strip-19 -target bpfel -no-global-types v1 bpf/proxy.c -- -mcpu=v3 -nostdinc -fno-strict-aliasing -Wall -Werror -DGENERATION=1
//go:generate go tool bpf2go -cc clang-19 -strip llvm-strip-19 -target bpfel -no-global-types v2 bpf/proxy.c -- -mcpu=v3 -nostdinc -fno-strict-aliasing -Wall -Werror -DGENERATION=2
//go:generate go tool bpf2go -cc clang-19 -strip llvm-strip-19 -target bpfel -type progress -type kind -type endpoint -type pool -type rules -output-stem v3 bpf bpf/proxy.c -- -mcpu=v3 -nostdinc -fno-strict-aliasing -Wall -Werror -DGENERATION=3
