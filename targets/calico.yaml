# Calico's Felix with its network plugin, as policy engine or, in eBPF mode, as proxy too: throughline run --target calico:SOURCE[,mode=iptables|nftables|ebpf]
format: 2
name: calico
roles: [policy]
features: [ipv6, policy-end-port, policy-pod-blocks, sctp]
# Calico's image has Felix within calico-node.
command: [sh, -c, "command -v calico-felix >/dev/null && exec calico-felix || exec calico-node -felix"]
versionCommand: [sh, -c, "calico-felix --version 2>/dev/null || calico-node -v"]
env:
  DATASTORE_TYPE: kubernetes
  USE_POD_CIDR: "true"
  FELIX_FELIXHOSTNAME: $(NODE_NAME)
  FELIX_IPV6SUPPORT: $(IPV6)
  FELIX_DEFAULTENDPOINTTOHOSTACTION: ACCEPT
  FELIX_HEALTHENABLED: "true"
  FELIX_HEALTHHOST: 127.0.0.1
  FELIX_ENDPOINTSTATUSPATHPREFIX: /var/run/calico
  FELIX_LOGFILEPATH: none
  FELIX_LOGSEVERITYSYS: none
  FELIX_USAGEREPORTINGENABLED: "false"
  FELIX_XDPENABLED: "false"
startDeadline: 2m
deadline: 30s
ready:
  http: http://127.0.0.1:9099/readiness
cni:
  mode: primary
  plugins:
    - type: calico
      datastore_type: kubernetes
      nodename: $(NODE_NAME)
      nodename_file_optional: true
      # A pod starts only once Felix has programmed it.
      policy_setup_timeout_seconds: 10
      endpoint_status_dir: /var/run/calico/endpoint-status
      capabilities: {ipRanges: true}
      ipam: {type: host-local}
      policy: {type: k8s}
      kubernetes: {kubeconfig: $(KUBECONFIG)}

mode: iptables
modes:
  iptables:
    requires: {programs: {iptables: iptables, ipset: ipset}, kernel: [connection tracking]}
    env: {FELIX_NFTABLESMODE: Disabled}
  nftables:
    requires: {programs: {nft: nftables}, kernel: [connection tracking, nftables]}
    env: {FELIX_NFTABLESMODE: Enabled}
  ebpf:
    roles: [proxy, policy]
    features: [affinity, external-ips, external-policy, fragments, hairpin, health-check, host-network, internal-policy, load-balancer, node-clients, socket-balancing, terminating]
    requires: {programs: {bpftool: bpftool, iptables: iptables, ipset: ipset}, kernel: [BPF]}
    env:
      FELIX_BPFENABLED: "true"
      FELIX_BPFDISABLEUNPRIVILEGED: "false" # which would be set for the whole machine
      FELIX_BPFKUBEPROXYMINSYNCPERIOD: "0.05"
    mounts:
      - {source: $(SOURCE)/usr/lib/calico/bpf, target: /usr/lib/calico/bpf}
      - {source: $(CGROUP_ROOT), target: /run/calico/cgroup}

# What calico-node writes when it starts.
objects:
  - {apiVersion: crd.projectcalico.org/v1, kind: ClusterInformation, metadata: {name: default}, spec: {datastoreReady: true}}
  - {apiVersion: crd.projectcalico.org/v1, kind: Tier, metadata: {name: default}, spec: {order: 1000000, defaultAction: Deny}}
  - {apiVersion: crd.projectcalico.org/v1, kind: IPPool, metadata: {name: pods}, spec: {cidr: $(CLUSTER_CIDR_V4), nodeSelector: all()}}
  - {apiVersion: crd.projectcalico.org/v1, kind: IPPool, metadata: {name: pods-v6}, spec: {cidr: $(CLUSTER_CIDR_V6), nodeSelector: all()}}
customResources:
  - {name: bgpconfigurations.crd.projectcalico.org, kind: BGPConfiguration, versions: [v1]}
  - {name: bgpfilters.crd.projectcalico.org, kind: BGPFilter, versions: [v1]}
  - {name: bgppeers.crd.projectcalico.org, kind: BGPPeer, versions: [v1]}
  - {name: blockaffinities.crd.projectcalico.org, kind: BlockAffinity, versions: [v1]}
  - {name: clusterinformations.crd.projectcalico.org, kind: ClusterInformation, versions: [v1]}
  - {name: felixconfigurations.crd.projectcalico.org, kind: FelixConfiguration, versions: [v1]}
  - {name: globalnetworkpolicies.crd.projectcalico.org, kind: GlobalNetworkPolicy, versions: [v1]}
  - {name: globalnetworksets.crd.projectcalico.org, kind: GlobalNetworkSet, versions: [v1]}
  - {name: hostendpoints.crd.projectcalico.org, kind: HostEndpoint, versions: [v1]}
  - {name: ipamblocks.crd.projectcalico.org, kind: IPAMBlock, versions: [v1]}
  - {name: ippools.crd.projectcalico.org, kind: IPPool, versions: [v1]}
  - {name: networkpolicies.crd.projectcalico.org, kind: NetworkPolicy, versions: [v1], namespaced: true}
  - {name: networksets.crd.projectcalico.org, kind: NetworkSet, versions: [v1], namespaced: true}
  - {name: stagedglobalnetworkpolicies.crd.projectcalico.org, kind: StagedGlobalNetworkPolicy, versions: [v1]}
  - {name: stagedkubernetesnetworkpolicies.crd.projectcalico.org, kind: StagedKubernetesNetworkPolicy, versions: [v1], namespaced: true}
  - {name: stagednetworkpolicies.crd.projectcalico.org, kind: StagedNetworkPolicy, versions: [v1], namespaced: true}
  - {name: tiers.crd.projectcalico.org, kind: Tier, versions: [v1]}
