package netns

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/topology/network"
	"github.com/throughline/throughline/topology/sandbox"
)

// ExaminerRole is the argv[0] of a sandbox that tries out what runs need.
const ExaminerRole = runner.RolePrefix + "examiner"

// Examine tries out each need in a sandbox. It fails if not even that can be made.
func Examine(ctx context.Context, needs []Need) (findings []Finding, err error) {
	err = converse(ctx, ExaminerRole, func(examiner *sandbox.Child) error {
		if err := examiner.Send(needs); err != nil {
			return err
		}
		return examiner.Receive(&findings)
	})
	return findings, err
}

// ServeExamination is the main function of [ExaminerRole].
func ServeExamination(box *sandbox.Box) error {
	var needs []Need
	if err := box.Receive(&needs); err != nil {
		return err
	}
	findings := make([]Finding, len(needs))
	for i, need := range needs {
		findings[i].Need = need
		if err := try(box, need); err != nil {
			findings[i].Problem = err.Error()
		}
	}
	return box.Send(findings)
}

func try(box *sandbox.Box, need Need) error {
	switch need {
	case Namespaces:
		return tryNode(box, "four", false)
	case IPv6:
		return advise(tryNode(box, "six", true), "the kernel needs CONFIG_IPV6, and must not be booted with ipv6.disable=1")
	case BPF:
		return advise(withProgram(func(*ebpf.Program) error { return nil }),
			"loading BPF needs CAP_BPF and CONFIG_BPF_SYSCALL; in a container, run with --privileged")
	case TC:
		if withProgram(tryTCX) == nil {
			return nil
		}
		return advise(withProgram(tryClsact), "a kernel without tcx needs CONFIG_NET_SCH_INGRESS and CONFIG_NET_CLS_BPF: try modprobe -a sch_ingress cls_bpf")
	case TCX:
		return advise(withProgram(tryTCX), "tcx links need Linux 6.6 or later")
	case Conntrack:
		_, err := netlink.ConntrackTableList(netlink.ConntrackTable, unix.AF_INET)
		return advise(err, "the kernel needs CONFIG_NF_CT_NETLINK: try modprobe nf_conntrack_netlink")
	case Nftables:
		request := nl.NewNetlinkRequest(unix.NFNL_SUBSYS_NFTABLES<<8|unix.NFT_MSG_GETTABLE, unix.NLM_F_DUMP)
		request.AddData(&nl.Nfgenmsg{NfgenFamily: unix.AF_INET})
		_, err := request.Execute(unix.NETLINK_NETFILTER, 0)
		return advise(err, "the kernel needs CONFIG_NF_TABLES: try modprobe nf_tables")
	case IPVS:
		if _, err := os.Stat("/proc/net/ip_vs"); err != nil {
			return errors.New("this kernel has no IPVS: it needs CONFIG_IP_VS; try modprobe ip_vs")
		}
		return nil
	}
	return fmt.Errorf("unknown need %q", need)
}

func advise(err error, advice string) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w; %s", err, advice)
}

// tryNode builds a node with a pod and a machine.
func tryNode(box *sandbox.Box, name string, ipv6 bool) error {
	n, err := network.New(ipv6)
	if err != nil {
		return err
	}
	node, err := n.AddNode()
	if err != nil {
		return err
	}
	if _, err := n.AddPod(node, network.PodOptions{}); err != nil {
		return err
	}
	_, err = box.NewMachine(name, node.Enter)
	return err
}

func withProgram(use func(*ebpf.Program) error) error {
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{
		Type: ebpf.SchedCLS, License: "Dual BSD/GPL", Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()},
	})
	var errno unix.Errno
	if errors.As(err, &errno) {
		return fmt.Errorf("cannot load a BPF program: %w", errno)
	} else if err != nil {
		return err
	}
	return errors.Join(use(program), program.Close())
}

// tryTCX attaches to the sandbox's own loopback link.
func tryTCX(program *ebpf.Program) error {
	l, err := link.AttachTCX(link.TCXOptions{Interface: 1, Program: program, Attach: ebpf.AttachTCXIngress})
	if err != nil {
		return err
	}
	return l.Close()
}

// tryClsact does the same with a filter, which goes when the sandbox does.
func tryClsact(program *ebpf.Program) error {
	qdisc := &netlink.Clsact{QdiscAttrs: netlink.QdiscAttrs{LinkIndex: 1, Parent: netlink.HANDLE_CLSACT}}
	if err := netlink.QdiscAdd(qdisc); err != nil {
		return fmt.Errorf("add a clsact qdisc: %w", err)
	}
	attrs := netlink.FilterAttrs{LinkIndex: 1, Parent: netlink.HANDLE_MIN_INGRESS, Protocol: unix.ETH_P_ALL}
	if err := netlink.FilterAdd(&netlink.BpfFilter{FilterAttrs: attrs, Fd: program.FD(), DirectAction: true}); err != nil {
		return fmt.Errorf("add a BPF filter: %w", err)
	}
	return nil
}
