# kube-network-policies, which kind runs by default, as policy engine: throughline run --target kube-network-policies:SOURCE
# It needs a kernel with nftables' queue.
format: 2
name: kube-network-policies
roles: [policy]
features: [ipv6, policy-end-port, policy-pod-blocks, policy-revoke, sctp]
command: [netpol, --kubeconfig=$(KUBECONFIG), --disable-nri, --hostname-override=$(NODE_NAME)]
# It judges each new connection in user space, and lets all through while its queue is full.
probeRate: 200
deadline: 30s
requires:
  kernel: [connection tracking, nftables]
