package cilium

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
)

const (
	settingsSection = ".rodata.config"
	settingPrefix   = "__config_"
)

// settingsFor has the settings of all versions. Those that an object lacks were fixed when it was compiled.
func settingsFor(uplink int) map[string]uint64 {
	return map[string]uint64{
		"NATIVE_DEV_IFINDEX": uint64(uplink), "THIS_INTERFACE_IFINDEX": uint64(uplink),
		"interface_ifindex": uint64(uplink), "direct_routing_dev_ifindex": uint64(uplink),
		"nodeport_port_min": 30000, "nodeport_port_max": 32767, "ephemeral_min": 32768,
		"enable_ipv4_fragments": 1, "enable_no_service_endpoints_routable": 1,
	}
}

// has reports whether the object takes the setting when it is loaded.
func (o *object) has(setting string) bool {
	return slices.ContainsFunc(o.declared(), func(v btf.VarSecinfo) bool { return v.Type.TypeName() == settingPrefix+setting })
}

func (o *object) declared() []btf.VarSecinfo {
	if section := o.Maps[settingsSection]; section != nil {
		if variables, ok := section.Value.(*btf.Datasec); ok {
			return variables.Vars
		}
	}
	return nil
}

// configure gives the object's settings their values.
func (o *object) configure(values map[string]uint64) error {
	global := false
	for symbol, variable := range o.Variables {
		name, isSetting := strings.CutPrefix(symbol, settingPrefix)
		global = global || isSetting
		if value, given := values[name]; isSetting && given {
			if err := variable.Set(binary.LittleEndian.AppendUint64(nil, value)[:min(variable.Size(), 8)]); err != nil {
				return fmt.Errorf("the setting %s: %w", name, err)
			}
		}
	}
	if global {
		return nil
	}
	return o.inline(o.localSettings(values))
}

// localSettings returns, by offset, the values of settings that are local symbols, as those of 1.16 are.
func (o *object) localSettings(values map[string]uint64) map[uint32]uint64 {
	section, byOffset := o.Maps[settingsSection], map[uint32]uint64{}
	if section == nil || len(section.Contents) != 1 {
		return nil
	}
	data, _ := section.Contents[0].Value.([]byte)
	for _, v := range o.declared() {
		if value, given := values[strings.TrimPrefix(v.Type.TypeName(), settingPrefix)]; given {
			byOffset[v.Offset] = value
		} else if initial := make([]byte, 8); v.Size <= 8 && int(v.Offset)+int(v.Size) <= len(data) {
			copy(initial, data[v.Offset:][:v.Size])
			byOffset[v.Offset] = binary.LittleEndian.Uint64(initial)
		}
	}
	return byOffset
}

// inline serves programs that take a setting's address for its value, and expect their loader to put the value there.
func (o *object) inline(byOffset map[uint32]uint64) error {
	for name, program := range o.Programs {
		for i, ins := range program.Instructions {
			if ins.Reference() != settingsSection {
				continue
			}
			offset := uint32(ins.Constant >> 32)
			value, found := byOffset[offset]
			if !found {
				return fmt.Errorf("%s reads offset %d of %s, where no setting starts", name, offset, settingsSection)
			}
			program.Instructions[i] = asm.LoadImm(ins.Dst, int64(value), asm.DWord).WithMetadata(ins.Metadata).WithReference("")
		}
	}
	return nil
}
