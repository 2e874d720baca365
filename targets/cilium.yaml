# Cilium's agent as Service proxy, network plugin and policy engine: throughline run --target cilium:SOURCE[,config=FILE]
# docs/cilium.md gives the reason for each feature that is lacking.
format: 2
name: cilium
roles: [proxy, policy]
features:
  - affinity
  - affinity-timeout
  - external-ips
  - external-policy
  - fragments
  - hairpin
  - health-check
  - host-network
  - host-port
  - internal-policy
  - ip-options
  - ipv6
  - load-balancer
  - node-clients
  - nodeport-loopback
  - nodeport-secondary
  - pod-source
  - policy-client
  - policy-revoke
  - protocol-downgrade
  - reject
  - socket-balancing
  - source-ranges
  - terminating
command: [cilium-agent, --config-dir=$(FILES)/settings]
versionCommand: [cilium-agent, --version]
env:
  K8S_NODE_NAME: $(NODE_NAME)
  CILIUM_K8S_NAMESPACE: kube-system
requires:
  programs: {clang: clang, bpftool: bpftool, iptables: iptables}
  kernel: [BPF]
# The agent compiles its programs at each start, and again for the first pod.
startDeadline: 2m
deadline: 30s
# The health port answers while the last build's programs still run. This build's do once every endpoint is ready.
ready:
  http: http://127.0.0.1:9879/healthz
  command:
    - sh
    - -c
    - cilium-dbg endpoint list -o 'jsonpath={[*].status.state}' | grep -Eq '^(ready ?)+$' || { echo not every endpoint is ready; sleep 1; exit 1; }
hooks:
  dump: [sh, -c, "cilium-dbg service list; cilium-dbg bpf lb list; cilium-dbg endpoint list"]
mounts:
  - {source: $(SOURCE)/var/lib/cilium/bpf, target: /var/lib/cilium/bpf}
  - {source: $(CGROUP_ROOT), target: /run/cilium/cgroupv2}
  - {source: $(NETNS_DIR), target: /run/cilium/netns}
  - {source: $(FILES)/modules, target: /proc/modules}
# The agent would load these into the machine's kernel, or die.
files:
  modules: |
    ip_tables 0 0 - Live 0x0
    iptable_nat 0 0 - Live 0x0
    iptable_mangle 0 0 - Live 0x0
    iptable_raw 0 0 - Live 0x0
    iptable_filter 0 0 - Live 0x0
    ip6_tables 0 0 - Live 0x0
    ip6table_mangle 0 0 - Live 0x0
    ip6table_raw 0 0 - Live 0x0
    ip6table_filter 0 0 - Live 0x0
    xt_socket 0 0 - Live 0x0
cni:
  mode: primary
  plugins: [{type: cilium-cni}]

settings:
  defaults:
    kube-proxy-replacement: "true"
    routing-mode: native
    enable-ipv6: "true"
    bpf-lb-sock-terminate-pod-connections: "true"
  fixed:
    # The testbed's cluster.
    k8s-kubeconfig-path: $(KUBECONFIG)
    k8s-api-server: ""
    cluster-name: ""
    cluster-id: ""
    devices: $(DEVICE)
    direct-routing-device: $(DEVICE)
    enable-ipv4: "true"
    enable-ipv6: $(IPV6)
    ipam: kubernetes
    ipv4-native-routing-cidr: $(CLUSTER_CIDR_V4)
    ipv6-native-routing-cidr: $(CLUSTER_CIDR_V6)
    auto-direct-node-routes: "false"
    nodeport-addresses: 198.18.0.0/22,2001:db8::/64
    agent-health-port: "9879"
    bpf-root: /sys/fs/bpf
    cgroup-root: /run/cilium/cgroupv2
    procfs: /proc
    write-cni-conf-when-ready: ""
    custom-cni-conf: ""
    read-cni-conf: ""
    # No operator, Envoy, Hubble or store runs beside it, and nothing lies beyond the cluster.
    identity-allocation-mode: crd
    kvstore: ""
    enable-cilium-endpoint-slice: "false"
    enable-l7-proxy: "false"
    enable-envoy-config: "false"
    enable-ingress-controller: "false"
    enable-gateway-api: "false"
    external-envoy-proxy: "false"
    disable-envoy-version-check: "true"
    enable-hubble: "false"
    enable-health-checking: "false"
    enable-endpoint-health-checking: "false"
    enable-l2-neigh-discovery: "false"
    enable-l2-announcements: "false"
    enable-bgp-control-plane: "false"
    enable-ipv4-masquerade: "false"
    enable-ipv6-masquerade: "false"
    enable-bpf-masquerade: "false"
    # Several nodes share one machine, and the testbed changes objects faster than a cluster does.
    bpf-map-dynamic-size-ratio: "0"
    bpf-ct-global-tcp-max: "65536"
    bpf-ct-global-any-max: "65536"
    bpf-nat-global-max: "65536"
    bpf-neigh-global-max: "4096"
    bpf-sock-rev-map-max: "16384"
    k8s-client-qps: "1000"
    k8s-client-burst: "1000"
    api-rate-limit: '{"endpoint-create": "rate-limit:100/s,rate-burst:100,parallel-requests:16"}'
  cases:
    - when: {kube-proxy-replacement: ["false", disabled, partial]}
      refuse: with this kube-proxy-replacement, Cilium leaves Services to kube-proxy; test that one, with --target kube-proxy:SOURCE
    - when: {enable-ipv6: ["false"]}
      lacks: [ipv6]
    - when: {enable-session-affinity: ["false"]}
      lacks: [affinity, affinity-timeout]
    - when: {enable-svc-source-range-check: ["false"]}
      lacks: [source-ranges]
    - when: {enable-health-check-nodeport: ["false"]}
      lacks: [health-check]
    - when: {enable-k8s-terminating-endpoint: ["false"]}
      lacks: [terminating]
    - when: {enable-ipv4-fragment-tracking: ["false"]}
      lacks: [fragments]
    - when: {enable-sctp: ["true"]}
      features: [sctp]
    # Behind another plugin, the testbed's own veth pair stands in for that one.
    - when: {cni-chaining-mode: [generic-veth, aws-cni, flannel]}
      cni:
        mode: chained
        plugins: [{type: cilium-cni, chaining-mode: generic-veth}]
      fixed:
        cni-chaining-mode: generic-veth
        cni-chaining-target: ""
        routing-mode: native
        enable-endpoint-routes: "true"
        enable-local-node-route: "false"
        enable-host-legacy-routing: "true"
        local-router-ipv4: 169.254.23.1
        local-router-ipv6: fe80::23:1

customResources:
  - {name: ciliumnodes.cilium.io, kind: CiliumNode, versions: [v2], status: true}
  - {name: ciliumidentities.cilium.io, kind: CiliumIdentity, versions: [v2], status: true}
  - {name: ciliumendpoints.cilium.io, kind: CiliumEndpoint, versions: [v2], namespaced: true}
  - {name: ciliumnetworkpolicies.cilium.io, kind: CiliumNetworkPolicy, versions: [v2], namespaced: true, status: true}
  - {name: ciliumclusterwidenetworkpolicies.cilium.io, kind: CiliumClusterwideNetworkPolicy, versions: [v2], status: true}
  - {name: ciliumexternalworkloads.cilium.io, kind: CiliumExternalWorkload, versions: [v2], status: true}
  - {name: ciliumnodeconfigs.cilium.io, kind: CiliumNodeConfig, versions: [v2, v2alpha1], namespaced: true}
  - {name: ciliumlocalredirectpolicies.cilium.io, kind: CiliumLocalRedirectPolicy, versions: [v2], namespaced: true, status: true}
  - {name: ciliumcidrgroups.cilium.io, kind: CiliumCIDRGroup, versions: [v2alpha1, v2]}
  - {name: ciliumloadbalancerippools.cilium.io, kind: CiliumLoadBalancerIPPool, versions: [v2alpha1, v2], status: true}
  - {name: ciliuml2announcementpolicies.cilium.io, kind: CiliumL2AnnouncementPolicy, versions: [v2alpha1], status: true}
  - {name: ciliumpodippools.cilium.io, kind: CiliumPodIPPool, versions: [v2alpha1]}
