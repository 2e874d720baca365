package kind

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// Node returns the first process of a node. It starts one that was stopped.
func (s *Site) Node(node string) (Process, error) {
	pid, err := s.pid(node)
	if err != nil || pid != 0 {
		return pid, err
	}
	if _, err := s.Engine.run("start", node); err != nil {
		return 0, err
	}
	if pid, err = s.pid(node); err == nil && pid == 0 {
		err = fmt.Errorf("the node %s stops as soon as it starts", node)
	}
	return pid, err
}

func (s *Site) pid(node string) (Process, error) {
	text, err := s.Engine.run("inspect", "--format", "{{.State.Pid}}", node)
	if err != nil {
		return 0, err
	}
	pid, err := strconv.Atoi(text)
	return Process(pid), err
}

// Stop cuts a node's power.
func (s *Site) Stop(node string) error {
	_, err := s.Engine.run("stop", "-t", "0", node)
	return err
}

// Load gives a node the images of an archive.
func Load(ctx context.Context, node Process, archive io.Reader) error {
	_, err := node.Run(ctx, archive, "ctr", "--namespace=k8s.io", "images", "import", "-")
	return err
}

// Archive returns the path of an image's archive. The image is such a path, from the
// root, or a name that the user's engine has, whose archive then ends with the cluster.
func (c *Cluster) Archive(ctx context.Context, image string) (string, error) {
	if filepath.IsAbs(image) {
		return image, nil
	}
	file := filepath.Join(c.Dir, url.PathEscape(image)+".tar")
	here := file
	if c.enclosure != 0 {
		here = c.enclosure.Path(file)
	}
	if _, err := os.Stat(here); err == nil {
		return file, nil
	}
	engine, err := usersEngine()
	if err != nil {
		return "", fmt.Errorf("%s is no file, and %w", image, err)
	}
	archive, err := os.Create(here)
	if err != nil {
		return "", err
	}
	var complaints strings.Builder
	save := exec.CommandContext(ctx, string(engine), "save", image)
	save.Stdout, save.Stderr = archive, &complaints
	if err := errors.Join(save.Run(), archive.Close()); err != nil {
		return "", errors.Join(fmt.Errorf("%s is no file, and %s cannot save it: %w: %s", image, engine, err, lastLines(complaints.String())), os.Remove(here))
	}
	return file, nil
}
