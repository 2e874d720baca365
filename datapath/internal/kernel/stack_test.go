package kernel

import (
	"bytes"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
)

// What the verifier of Linux 6.6 allows a chain of calls. Later ones allow more,
// so loading the programs on the machine at hand proves too little.
const (
	maxStack      = 512
	maxFrames     = 8
	frameRounding = 32
)

type function struct {
	stack   int
	callees []string
}

func functionsOf(program *ebpf.ProgramSpec) map[string]*function {
	functions := map[string]*function{}
	var current *function
	// fromFrame is the register that the last instruction copied the frame pointer to.
	fromFrame := asm.RFP
	for _, in := range program.Instructions {
		if name := in.Symbol(); name != "" {
			current = &function{stack: 1}
			functions[name] = current
		}
		class := in.OpCode.Class()
		switch {
		case in.IsFunctionReference():
			current.callees = append(current.callees, in.Reference())
		case class.IsStore() && in.Dst == asm.RFP, class.IsLoad() && in.Src == asm.RFP:
			current.stack = max(current.stack, -int(in.Offset))
		case in.OpCode == asm.Add.Op(asm.ImmSource) && in.Dst == fromFrame:
			current.stack = max(current.stack, -int(in.Constant))
		}
		fromFrame = asm.RFP
		if in.OpCode == asm.Mov.Op(asm.RegSource) && in.Src == asm.RFP {
			fromFrame = in.Dst
		}
	}
	return functions
}

func TestCallChainsFitTheOldestKernel(t *testing.T) {
	for _, generation := range []Generation{V1, V2, V3} {
		spec, err := ebpf.LoadCollectionSpecFromReader(bytes.NewReader(Config{Generation: generation}.object()))
		if err != nil {
			t.Fatal(err)
		}
		for name, program := range spec.Programs {
			functions := functionsOf(program)
			var walk func(chain []string, stack int)
			walk = func(chain []string, stack int) {
				f := functions[chain[len(chain)-1]]
				stack += (f.stack + frameRounding - 1) / frameRounding * frameRounding
				if stack > maxStack || len(chain) > maxFrames {
					t.Fatalf("%s: the chain %v takes %d bytes of stack", generation, chain, stack)
				}
				for _, callee := range f.callees {
					walk(append(chain, callee), stack)
				}
			}
			walk([]string{name}, 0)
		}
	}
}
