package cni

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/containernetworking/cni/libcni"
)

// ownFile sorts before the names that network plugins use, and a runtime takes the first. So their files are never changed.
const ownFile = "00-0-throughline.conflist"

// Folders are where a container runtime looks for network configurations, and for plugins.
type Folders struct{ Config, Programs string }

// InstallProgram copies the running program to where the runtime finds it.
func (f Folders) InstallProgram() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	program, err := os.ReadFile(self)
	if err != nil {
		return err
	}
	return replace(filepath.Join(f.Programs, Type), program, 0o755)
}

// Chain makes the node's network configuration end with the plugin. It must be called again after each change to the folder.
func (f Folders) Chain(s Settings) error {
	paths, err := libcni.ConfFiles(f.Config, []string{".conf", ".conflist", ".json"})
	if err != nil {
		return err
	}
	own := filepath.Join(f.Config, ownFile)
	if paths = slices.DeleteFunc(paths, func(path string) bool { return path == own }); len(paths) == 0 {
		return remove(own)
	}
	first := slices.Min(paths)
	if first < own {
		return fmt.Errorf("the runtime takes %s, which sorts before %s, so pods start without the plugin", first, ownFile)
	}
	list, err := chained(first, s)
	if err != nil {
		return fmt.Errorf("read the network configuration %s: %w", first, err)
	}
	return replace(own, list, 0o644)
}

func chained(path string, s Settings) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var list map[string]json.RawMessage
	if err := json.Unmarshal(data, &list); err != nil {
		return nil, err
	}
	var plugins []json.RawMessage
	if filepath.Ext(path) != ".conflist" {
		plugins, list = append(plugins, data), map[string]json.RawMessage{"name": list["name"], "cniVersion": list["cniVersion"]}
	} else if err := json.Unmarshal(list["plugins"], &plugins); err != nil {
		return nil, fmt.Errorf("it has no list of plugins: %w", err)
	}
	s.Type = Type
	own, err := json.Marshal(s)
	if err == nil {
		list["plugins"], err = json.Marshal(append(plugins, own))
	}
	if err != nil {
		return nil, err
	}
	return json.MarshalIndent(list, "", "  ")
}

// Uninstall takes the plugin out of the configuration. Its program stays, since the runtime calls it to delete the pods that it has admitted.
func (f Folders) Uninstall() error { return remove(filepath.Join(f.Config, ownFile)) }

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// replace changes a file in one step, if it differs.
func replace(path string, data []byte, mode fs.FileMode) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
		return nil
	}
	if err := os.WriteFile(path+".new", data, mode); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
