# kube-router's firewall, which k3s runs by default, as policy engine: throughline run --target kube-router:SOURCE
format: 2
name: kube-router
roles: [policy]
features: [ipv6, policy-end-port, policy-pod-blocks, sctp]
command:
  - kube-router
  - --run-firewall
  - --run-router=false
  - --run-service-proxy=false
  - --enable-cni=false
  - --kubeconfig=$(KUBECONFIG)
  - --hostname-override=$(NODE_NAME)
  - --enable-ipv6=$(IPV6)
  - --service-cluster-ip-range=$(SERVICE_CIDR)
versionCommand: [kube-router, --version]
requires:
  programs: {iptables: iptables, ipset: ipset}
  kernel: [connection tracking]
hooks:
  dump: [sh, -c, "iptables-save; ipset list"]
