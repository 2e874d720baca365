package policy

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/throughline/throughline/controlplane/policy/policyapi"
	"github.com/throughline/throughline/internal/files"
)

const (
	fileSuffix = ".netpol"
	// leftoverPrefix begins the name of a file that files.Write has not renamed yet.
	leftoverPrefix = ".throughline-"
)

var (
	fileFormat = files.Format{Name: "policy file", Field: "version", Version: 1}
	fileName   = regexp.MustCompile(`^np-[0-9a-f]+\.netpol$`)
)

// file is a SharedPolicy as this node needs it: with the members of its sets. The pods' rules are compiled from it.
type file struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	// Users are the NetworkPolicies that select a pod of this node.
	Users   []string             `json:"users"`
	Ingress *policyapi.Direction `json:"ingress,omitempty"`
	Egress  *policyapi.Direction `json:"egress,omitempty"`
	Sets    map[string][]string  `json:"sets,omitempty"`

	members map[string][]policyapi.Member
}

// render returns the file also with an error, without the sets that the error names.
func (v *view) render(name string) (f *file, missing error) {
	o := v.objects[name]
	f = &file{Version: fileFormat.Version, Name: name, Ingress: o.Ingress, Egress: o.Egress, members: map[string][]policyapi.Member{}}
	for _, set := range o.Sets() {
		if members, err := v.members(set); err != nil {
			missing = errors.Join(missing, err)
		} else {
			f.members[set] = members
		}
	}
	return f, missing
}

// withUsers completes the parts that only the stored form has.
func (f *file) withUsers(users []string) *file {
	f.Users, f.Sets = users, map[string][]string{}
	for set, members := range f.members {
		f.Sets[set] = make([]string, len(members))
		for i, m := range members {
			f.Sets[set][i] = m.String()
		}
	}
	return f
}

// disk is one folder. Its files are replaced whole.
type disk interface {
	// list returns the names in order.
	list() ([]string, error)
	read(name string) ([]byte, error)
	write(name string, data []byte) error
	remove(name string) error
}

// realDisk is a folder's path. The folder is made with its first file.
type realDisk string

func (d realDisk) path(name string) string { return filepath.Join(string(d), name) }

func (d realDisk) read(name string) ([]byte, error)     { return os.ReadFile(d.path(name)) }
func (d realDisk) write(name string, data []byte) error { return files.Write(d.path(name), data) }
func (d realDisk) remove(name string) error             { return os.RemoveAll(d.path(name)) }

func (d realDisk) list() (names []string, err error) {
	entries, err := os.ReadDir(string(d))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if entry.Type().IsRegular() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// folder knows the agent's own files on a disk, by the name of their object. It leaves all others alone.
type folder struct {
	disk    disk
	digests map[string][sha256.Size]byte
	// leftovers are the unfinished files of earlier agents.
	leftovers []string
}

func openFolder(d disk) (*folder, error) {
	names, err := d.list()
	if err != nil {
		return nil, fmt.Errorf("list the policy files: %w", err)
	}
	f := &folder{disk: d, digests: map[string][sha256.Size]byte{}}
	for _, name := range names {
		if strings.HasPrefix(name, leftoverPrefix) {
			f.leftovers = append(f.leftovers, name)
		} else if fileName.MatchString(name) {
			data, _ := d.read(name) // one that cannot be read differs, and is written again
			f.digests[strings.TrimSuffix(name, fileSuffix)] = sha256.Sum256(data)
		}
	}
	return f, nil
}

func (f *folder) put(content *file) error {
	data, err := json.MarshalIndent(content, "", "  ")
	data = append(data, '\n')
	if digest := sha256.Sum256(data); err == nil && f.digests[content.Name] != digest {
		if err = f.disk.write(content.Name+fileSuffix, data); err == nil {
			f.digests[content.Name] = digest
		}
	}
	return err
}

func (f *folder) remove(name string) error {
	err := f.disk.remove(name + fileSuffix)
	if err == nil {
		delete(f.digests, name)
	}
	return err
}

func (f *folder) removeLeftovers() (err error) {
	f.leftovers = slices.DeleteFunc(f.leftovers, func(name string) bool {
		failed := f.disk.remove(name)
		err = errors.Join(err, failed)
		return failed == nil
	})
	return err
}
