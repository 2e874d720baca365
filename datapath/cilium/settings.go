package cilium

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
)

const (
	settingsSection = ".rodata.config"
	settingPrefix   = "__config_"
)

// settings are those that later versions take when they are loaded, and earlier ones when they are compiled.
var settings = map[string]any{
	"nodeport_port_min": uint16(30000), "nodeport_port_max": uint16(32767), "ephemeral_min": uint16(32768),
	"enable_ipv4_fragments": true, "enable_no_service_endpoints_routable": true,
}

// configure gives each setting that the object has its value.
func (o *object) configure() error {
	for name, value := range settings {
		if variable := o.Variables[settingPrefix+name]; variable != nil {
			if err := variable.Set(value); err != nil {
				return fmt.Errorf("%s: the setting %s: %w", o.path, name, err)
			}
		}
	}
	return nil
}

// inlineSettings serves 1.16, whose settings are local symbols. Its programs take
// a symbol's address for its value, and expect the loader to put the value there.
func (o *object) inlineSettings() error {
	section := o.Maps[settingsSection]
	if section == nil || len(section.Contents) != 1 {
		return nil
	}
	for name := range o.Variables {
		if strings.HasPrefix(name, settingPrefix) {
			return nil
		}
	}
	values := map[uint32]int64{}
	data, _ := section.Contents[0].Value.([]byte)
	if variables, ok := section.Value.(*btf.Datasec); ok {
		for _, v := range variables.Vars {
			if value := make([]byte, 8); v.Size <= 8 && int(v.Offset)+int(v.Size) <= len(data) {
				copy(value, data[v.Offset:][:v.Size])
				values[v.Offset] = int64(binary.LittleEndian.Uint64(value))
			}
		}
	}
	for name, program := range o.Programs {
		for i, ins := range program.Instructions {
			if ins.Reference() != settingsSection {
				continue
			}
			offset := uint32(ins.Constant >> 32)
			value, found := values[offset]
			if !found {
				return fmt.Errorf("%s reads offset %d of %s, where no setting starts", name, offset, settingsSection)
			}
			program.Instructions[i] = asm.LoadImm(ins.Dst, value, asm.DWord).WithMetadata(ins.Metadata).WithReference("")
		}
	}
	return nil
}
