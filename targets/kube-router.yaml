# kube-router's firewall, which k3s runs by default, as policy engine: throughline run --target kube-router:SOURCE
format: 2
name: kube-router
roles: [policy]
features: [policy-end-port, policy-pod-blocks, sctp]
command:
  - kube-router
  - --run-firewall
  - --run-router=false
  - --run-service-proxy=false
  - --enable-cni=false
  - --kubeconfig=$(KUBECONFIG)
  - --hostname-override=$(NODE_NAME)
  - --service-cluster-ip-range=198.18.64.0/18
versionCommand: [kube-router, --version]
requires:
  programs: {iptables: iptables, ipset: ipset}
  kernel: [conntrack]
hooks:
  dump: [sh, -c, "iptables-save; ipset list"]
