package cilium

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
)

// A tail call's slot ends its section's name up to 1.17, and a BTF tag from 1.18 on.
const (
	tailSection = "2/"
	tailTag     = "tail:cilium_calls/"
)

// followTailCalls fills in o.tails, and drops the programs that no entry leads to.
func (o *object) followTailCalls() {
	all := map[uint32]string{}
	for name, program := range o.Programs {
		if slot, found := slotAfter(tailSection, program.SectionName); found {
			all[slot], program.Type = name, ebpf.SchedCLS
		} else if slot, found := slotAfter(tailTag, tagsOf(program)...); found {
			all[slot], o.tagged = name, true
		}
	}
	o.tails = map[uint32]string{}
	reached := slices.Clone(o.entries)
	for i := 0; i < len(reached); i++ {
		slots, known := calledSlots(o.Programs[reached[i]].Instructions)
		if !known {
			slots = slices.Collect(maps.Keys(all))
		}
		for _, slot := range slots {
			if all[slot] != "" && o.tails[slot] == "" {
				o.tails[slot], reached = all[slot], append(reached, all[slot])
			}
		}
	}
	maps.DeleteFunc(o.Programs, func(name string, _ *ebpf.ProgramSpec) bool { return !slices.Contains(reached, name) })
}

func tagsOf(program *ebpf.ProgramSpec) []string {
	if len(program.Instructions) > 0 {
		if function := btf.FuncMetadata(&program.Instructions[0]); function != nil {
			return function.Tags
		}
	}
	return nil
}

func slotAfter(prefix string, texts ...string) (uint32, bool) {
	for _, text := range texts {
		number, found := strings.CutPrefix(text, prefix)
		if slot, err := strconv.ParseUint(number, 0, 32); found && err == nil {
			return uint32(slot), true
		}
	}
	return 0, false
}

// calledSlots lists the slots that a program jumps to. They are known if each is set right before its call.
func calledSlots(program asm.Instructions) (slots []uint32, known bool) {
	for i, ins := range program {
		if !ins.IsBuiltinCall() || ins.Constant != int64(asm.FnTailCall) {
			continue
		}
		before := program[max(i-1, 0)]
		if op := before.OpCode; before.Dst != asm.R3 || op.ALUOp() != asm.Mov || op.Source() != asm.ImmSource {
			return nil, false
		}
		slots = append(slots, uint32(before.Constant))
	}
	return slots, true
}
