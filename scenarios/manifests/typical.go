package manifests

import "strings"

const typical = `
{kind: Service, metadata: {name: dns}, spec: {ports: [{name: udp, port: 53, protocol: UDP}, {name: tcp, port: 53}]}}
---
{kind: Service, metadata: {name: web}, spec: {type: NodePort, ports: [{port: 80, targetPort: 8080}]}}
---
{kind: Service, metadata: {name: ingress}, spec: {type: LoadBalancer, externalTrafficPolicy: Local, ports: [{port: 443, targetPort: 8443}]}}
`

// Typical returns three Services that most clusters have, for a user who gives none.
func Typical() (*Cluster, error) { return Load(strings.NewReader(typical), "-") }
