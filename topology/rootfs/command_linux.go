package rootfs

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
)

// Command runs one of the source's programs for its answer, such as its version. A program of an image has that as its root, and no network.
func (s *Source) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, program, args...)
	if !s.IsImage() {
		return command
	}
	command.Dir, command.Env = "/", slices.Concat(s.Env, []string{"PATH=" + strings.Join(s.Path(), ":")})
	command.SysProcAttr = &syscall.SysProcAttr{Chroot: s.Dir, Cloneflags: syscall.CLONE_NEWNET}
	if os.Geteuid() != 0 {
		command.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		command.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		command.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	return command
}
