package kind

import (
	"context"
	"fmt"
	"io"
	"strconv"
)

// Node returns the first process of a node. It starts one that was stopped.
func (s *Site) Node(node string) (Process, error) {
	pid, err := s.pid(node)
	if err != nil || pid != 0 {
		return pid, err
	}
	if _, err := s.engine("start", node); err != nil {
		return 0, err
	}
	if pid, err = s.pid(node); err == nil && pid == 0 {
		err = fmt.Errorf("the node %s stops as soon as it starts", node)
	}
	return pid, err
}

func (s *Site) pid(node string) (Process, error) {
	text, err := s.engine("inspect", "--format", "{{.State.Pid}}", node)
	if err != nil {
		return 0, err
	}
	pid, err := strconv.Atoi(text)
	return Process(pid), err
}

// Stop cuts a node's power.
func (s *Site) Stop(node string) error {
	_, err := s.engine("stop", "-t", "0", node)
	return err
}

// Load gives a node the images of an archive.
func Load(ctx context.Context, node Process, archive io.Reader) error {
	_, err := node.Run(ctx, archive, "ctr", "--namespace=k8s.io", "images", "import", "-")
	return err
}
