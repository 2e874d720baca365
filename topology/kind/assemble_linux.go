package kind

import (
	"github.com/throughline/throughline/topology/rootfs"

	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	kindversion "sigs.k8s.io/kind/pkg/cmd/kind/version"

	"github.com/throughline/throughline/topology/kind/image"
)

// What the node image is made of. Raise revision with any other change to how it is made.
const (
	revision   = 1
	kubernetes = "1.34.3"
	suite      = "bookworm"
	// etcdTag tells kubeadm which flags the suite's etcd takes.
	etcdTag  = "3.4.23"
	packages = "systemd,dbus,conntrack,iptables,nftables,iproute2,ethtool,util-linux,mount,kmod,libseccomp2,jq,procps,curl," +
		"containerd,runc,containernetworking-plugins,catatonit,etcd-server"

	assembledName = image.Repository + "/node"
	pauseImage    = image.Repository + "/pause:1"
)

// nodeFiles go over kind's own.
//
//go:embed node
var nodeFiles embed.FS

// nodeSetup runs in the new root. It leaves only the units that a node needs.
const nodeSetup = `
rm -rf /etc/systemd/system/*.wants /lib/systemd/system/multi-user.target.wants/* /lib/systemd/system/local-fs.target.wants \
	/lib/systemd/system/sysinit.target.wants/systemd-tmpfiles-setup.service /lib/systemd/system/sockets.target.wants/*initctl* \
	/usr/lib/sysctl.d/* /usr/bin/etcd /var/lib/etcd /var/lib/apt /var/cache/* /usr/share/doc /usr/share/locale /usr/share/man
systemctl enable containerd kubelet undo-mount-hacks
systemctl mask systemd-binfmt systemd-modules-load
echo ReadKMsg=no >>/etc/systemd/journald.conf
mkdir -p /etc/kubernetes/manifests /etc/cni/net.d /opt/cni
ln -s /usr/lib/cni /opt/cni/bin
ln -s /usr/bin/containerd /usr/local/bin/containerd
ln -sf /lib/systemd/systemd /sbin/init
chmod 755 /kind/bin/* /usr/local/bin/entrypoint
ctr oci spec | jq 'del(.process.rlimits)' >/etc/containerd/cri-base.json
test -s /etc/containerd/cri-base.json
`

// cache is where one recipe's image is kept between runs.
type cache struct{ dir, tag string }

func findCache() (cache, error) {
	recipe := sha256.New()
	_, _ = fmt.Fprint(recipe, revision, kubernetes, suite, packages, nodeSetup, kindversion.Version())
	err := fs.WalkDir(nodeFiles, ".", func(file string, _ fs.DirEntry, err error) error {
		data, _ := nodeFiles.ReadFile(file) // a folder has only its name
		_, _ = fmt.Fprint(recipe, file, string(data))
		return err
	})
	if err != nil {
		return cache{}, err
	}
	base, err := rootfs.CacheDir()
	if err != nil {
		return cache{}, err
	}
	tag := fmt.Sprintf("v%s-%x", kubernetes, recipe.Sum(nil)[:4])
	dir, err := filepath.Abs(filepath.Join(base, "kind-node-"+tag))
	return cache{dir, tag}, err
}

func (c cache) image() string { return assembledName + ":" + c.tag }

// store is the enclosed Podman's. It is whole once the file that stored names is there.
func (c cache) store() string  { return filepath.Join(c.dir, "store") }
func (c cache) stored() string { return filepath.Join(c.dir, "stored") }

// work has the root file system while it is assembled, and archive has it until an engine does.
func (c cache) work() string    { return filepath.Join(c.dir, "work") }
func (c cache) root() string    { return filepath.Join(c.work(), "root") }
func (c cache) archive() string { return filepath.Join(c.dir, "root.tar") }

// imported reports whether the engine has the image.
func (c cache) imported(e Engine) bool {
	if e == podman {
		return exists(c.stored())
	}
	_, err := e.run("image", "inspect", c.image())
	return err == nil
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}

func conda() string { return cmp.Or(os.Getenv("MICROMAMBA"), "micromamba") }

// assemble makes the archive of the node's root file system.
func (c cache) assemble(ctx context.Context) error {
	if err := errors.Join(os.RemoveAll(c.work()), os.MkdirAll(c.work(), 0o755)); err != nil {
		return err
	}
	programs := filepath.Join(c.work(), "kubernetes")
	var module struct{ Dir string }
	described, err := c.run(ctx, "go", "mod", "download", "-json", "sigs.k8s.io/kind@v"+kindversion.Version())
	if err == nil {
		err = json.Unmarshal(described, &module)
	}
	if err == nil {
		_, err = c.run(ctx, conda(), "create", "--yes", "--quiet", "--prefix", programs, "--override-channels", "--channel", "conda-forge", "kubernetes="+kubernetes)
	}
	if err == nil {
		_, err = c.run(ctx, "mmdebstrap", "--mode=root", "--variant=minbase", "--include="+packages, "--dpkgopt=force-unsafe-io", suite, c.root())
	}
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(c.root())
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	own, _ := fs.Sub(nodeFiles, "node") // the name is valid
	if err := errors.Join(overlay(root, os.DirFS(filepath.Join(module.Dir, "images/base/files"))), overlay(root, own)); err != nil {
		return err
	}
	if err := errors.Join(addKubernetes(root, filepath.Join(programs, "bin")), configureContainerd(root)); err != nil {
		return err
	}
	if _, err := c.run(ctx, "chroot", c.root(), "/bin/sh", "-ec", "export PATH=/usr/sbin:/usr/bin"+nodeSetup); err != nil {
		return err
	}
	draft := filepath.Join(c.work(), "root.tar")
	if _, err := c.run(ctx, "tar", "--create", "--numeric-owner", "--file", draft, "--directory", c.root(), "."); err != nil {
		return err
	}
	return errors.Join(os.Rename(draft, c.archive()), os.RemoveAll(c.work()))
}

// run runs a program in namespaces that end with the caller, so that no mount and no child is left.
func (c cache) run(ctx context.Context, program string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "unshare", append([]string{"--pid", "--fork", "--kill-child", "--mount-proc", program}, args...)...)
	cmd.Dir, cmd.SysProcAttr = c.work(), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	cmd.Env = append(os.Environ(), "GOFLAGS=", "GOWORK=off")
	return output(cmd, program)
}

// overlay copies a tree over the root's files.
func overlay(root *os.Root, tree fs.FS) error {
	return fs.WalkDir(tree, ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() {
			return root.MkdirAll(file, 0o755)
		}
		data, err := fs.ReadFile(tree, file)
		return errors.Join(err, root.WriteFile(file, data, 0o644))
	})
}

// addKubernetes installs the node's programs, and an archive for each image that kubeadm will name.
func addKubernetes(root *os.Root, bin string) error {
	errs := []error{root.WriteFile("kind/version", []byte("v"+kubernetes), 0o644), root.MkdirAll("kind/images", 0o755)}
	read := func(program string) []byte {
		data, err := os.ReadFile(filepath.Join(bin, program))
		errs = append(errs, err)
		return data
	}
	archive := func(file string, i *image.Image, reference string, entrypoint ...string) {
		var data bytes.Buffer
		errs = append(errs, i.Write(&data, reference, entrypoint...), root.WriteFile("kind/images/"+file+".tar", data.Bytes(), 0o644))
	}
	for _, program := range []string{"kubeadm", "kubelet", "kubectl"} {
		errs = append(errs, root.WriteFile("usr/bin/"+program, read(program), 0o755))
	}
	from := image.Root(root.Name())
	for _, program := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		archive(program, image.New(from).Add(program, read(program)), image.Repository+"/"+program+":v"+kubernetes)
	}
	archive("etcd", image.New(from).Take("etcd"), image.Repository+"/etcd:"+etcdTag)
	archive("pause", image.New(from).Take("catatonit"), pauseImage, "catatonit", "-P")
	return errors.Join(errs...)
}

// configureContainerd names the sandbox's image, and lets pods start where no process may be made safer from the OOM killer.
func configureContainerd(root *os.Root) error {
	const file = "etc/containerd/config.toml"
	config, err := root.ReadFile(file)
	if err != nil {
		return err
	}
	for key, value := range map[string]string{"sandbox_image": `"` + pauseImage + `"`, "restrict_oom_score_adj": "true"} {
		setting := regexp.MustCompile(`(?m)^ *` + key + ` = .*$`)
		if !setting.Match(config) {
			return fmt.Errorf("kind's configuration of containerd has no %s", key)
		}
		config = setting.ReplaceAll(config, []byte("  "+key+" = "+value))
	}
	return root.WriteFile(file, config, 0o644)
}

// importInto moves the archive into the engine's store. For Podman, it runs in the enclosure.
func (c cache) importInto(e Engine) error {
	cmd := exec.Command(string(e), "import",
		"--change", `ENTRYPOINT ["/kind/bin/guard-sysctls", "/usr/local/bin/entrypoint", "/sbin/init"]`,
		"--change", "ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "--change", "ENV container="+string(e), c.archive(), c.image())
	if e == podman {
		const settings = enclosed + "/import.conf"
		if err := errors.Join(os.RemoveAll(c.store()), os.WriteFile(settings, fmt.Appendf(nil, storageConf, c.store(), "/run/import", ""), 0o644)); err != nil {
			return err
		}
		cmd.Env = append(os.Environ(), "TMPDIR="+c.dir, "CONTAINERS_STORAGE_CONF="+settings)
	}
	if _, err := output(cmd, string(e)+" import"); err != nil {
		return err
	}
	if e == podman {
		if err := os.WriteFile(c.stored(), nil, 0o644); err != nil {
			return err
		}
	}
	return os.Remove(c.archive())
}

// output runs a command. An error ends with the last of what it complained of.
func output(cmd *exec.Cmd, what string) ([]byte, error) {
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		return out, fmt.Errorf("%s: %w: %s", what, err, lastLines(cmp.Or(complaints.String(), string(out))))
	}
	return out, nil
}

func lastLines(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(len(lines)-12, 0):], "\n")
}
