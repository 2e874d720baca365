package cni

import (
	"encoding/json"
	"errors"
	"net/netip"
	"strings"

	"github.com/containernetworking/cni/pkg/skel"
	"github.com/containernetworking/cni/pkg/types"
	types100 "github.com/containernetworking/cni/pkg/types/100"
	"github.com/containernetworking/cni/pkg/version"

	"github.com/throughline/throughline/datapath/internal/host"
	"github.com/throughline/throughline/datapath/internal/kernel"
)

// Type is the plugin's name in a network configuration, and so that of its program.
const Type = "throughline"

// Settings are the plugin's own part of a network configuration.
type Settings struct {
	Type  string `json:"type"`
	BPFFS string `json:"bpffs"`
	// Policy means that the agent enforces network policy.
	Policy bool `json:"policy"`
}

// ErrUnprotected is the refusal while no agent runs that could enforce network policy.
var ErrUnprotected = errors.New("the agent is down, so the pod's network policies cannot be put in force")

// Run does what the process's environment and standard input ask of a plugin, and prints the outcome.
func Run() error {
	nothing := func(*skel.CmdArgs) error { return nil } // the agent notices by itself that a device has gone
	funcs := skel.CNIFuncs{Add: add, Del: nothing, Check: nothing, GC: nothing, Status: nothing}
	if failure := skel.PluginMainFuncsWithError(funcs, version.VersionsStartingFrom("0.3.0"), "Throughline's chained network plugin"); failure != nil {
		return errors.Join(failure, failure.Print())
	}
	return nil
}

func add(args *skel.CmdArgs) error {
	var conf types.PluginConf
	var settings Settings
	if err := errors.Join(json.Unmarshal(args.StdinData, &conf), json.Unmarshal(args.StdinData, &settings), version.ParsePrevResult(&conf)); err != nil {
		return types.NewError(types.ErrDecodingFailure, err.Error(), "")
	}
	if conf.PrevResult == nil {
		return types.NewError(types.ErrInvalidNetworkConfig, "throughline must follow the plugin that makes the pod's network", "")
	}
	result, err := types100.GetResult(conf.PrevResult)
	if err != nil {
		return err
	}
	if err = ask(podOf(args, result)); errors.Is(err, errNoAgent) {
		err = settings.standIn(result)
	}
	if err != nil {
		return types.NewError(types.ErrTryAgainLater, err.Error(), "")
	}
	return types.PrintResult(conf.PrevResult, conf.CNIVersion)
}

func podOf(args *skel.CmdArgs, result *types100.Result) (pod Pod) {
	fields := map[string]*string{"K8S_POD_NAMESPACE": &pod.Namespace, "K8S_POD_NAME": &pod.Name, "K8S_POD_UID": &pod.UID}
	for pair := range strings.SplitSeq(args.Args, ";") {
		if name, value, _ := strings.Cut(pair, "="); fields[name] != nil {
			*fields[name] = value
		}
	}
	for _, ip := range result.IPs {
		if addr, ok := netip.AddrFromSlice(ip.Address.IP); ok {
			pod.Addrs = append(pod.Addrs, addr.Unmap())
		}
	}
	return pod
}

// standIn does the agent's part while that is down, as far as the pinned state allows.
func (s Settings) standIn(result *types100.Result) error {
	var names []string
	for _, i := range result.Interfaces {
		if i.Sandbox == "" && !s.Policy {
			names = append(names, i.Name)
		}
	}
	devices, err := host.Devices(names)
	if err != nil {
		return err
	}
	switch err := kernel.Extend(s.BPFFS, devices); {
	case errors.Is(err, kernel.ErrAgentRuns):
		return nil // the node has been rolled back to an agent that has no socket, and finds new devices by itself
	case err == nil && s.Policy:
		return ErrUnprotected
	default:
		return err
	}
}
