//go:build !linux

package rootfs

import (
	"context"
	"errors"
	"os/exec"
)

// Command runs one of the source's programs for its answer, such as its version.
func (s *Source) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, program, args...)
	if s.IsImage() {
		command.Err = errors.New("a program of an image runs only on Linux")
	}
	return command
}
