# The agent of an earlier release, which make test-release builds beside this file.
format: 2
name: released
roles: [proxy]
command: [./throughline, agent]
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
  - icmp-errors
  - internal-policy
  - ip-options
  - ipv6
  - load-balancer
  - node-clients
  - nodeport-loopback
  - nodeport-secondary
  - pod-source
  - protocol-downgrade
  - reject
  - sctp
  - source-ranges
  - tcp-drain
  - terminating
  - udp-tracking
