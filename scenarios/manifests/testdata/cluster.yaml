apiVersion: v1
items:
- apiVersion: v1
  kind: Service
  metadata:
    creationTimestamp: "2026-03-02T09:14:07Z"
    labels:
      component: apiserver
    name: kubernetes
    namespace: default
    resourceVersion: "201"
  spec:
    clusterIP: 198.51.100.1
    clusterIPs:
    - 198.51.100.1
    internalTrafficPolicy: Cluster
    ipFamilies:
    - IPv4
    ipFamilyPolicy: SingleStack
    ports:
    - name: https
      port: 443
      protocol: TCP
      targetPort: 6443
    sessionAffinity: None
    type: ClusterIP
  status:
    loadBalancer: {}
- apiVersion: v1
  kind: Service
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"v1","kind":"Service","metadata":{"name":"dns"}}
    name: dns
    namespace: kube-system
  spec:
    clusterIP: 198.51.100.10
    clusterIPs:
    - 198.51.100.10
    ipFamilies:
    - IPv4
    ports:
    - name: dns
      port: 53
      protocol: UDP
      targetPort: 5353
    - name: dns-tcp
      port: 53
      protocol: TCP
      targetPort: 5353
    - name: metrics
      port: 9153
      protocol: TCP
      targetPort: metrics
    selector:
      app: dns
    type: ClusterIP
- apiVersion: v1
  kind: Service
  metadata:
    annotations:
      service.kubernetes.io/topology-mode: Auto
    name: edge
    namespace: shop
  spec:
    allocateLoadBalancerNodePorts: true
    clusterIP: 198.51.100.77
    externalTrafficPolicy: Local
    healthCheckNodePort: 31999
    loadBalancerSourceRanges:
    - 203.0.113.0/25
    ports:
    - appProtocol: https
      name: https
      nodePort: 30443
      port: 443
      protocol: TCP
      targetPort: 8443
    - name: quic
      nodePort: 30443
      port: 443
      protocol: UDP
      targetPort: 8443
    selector:
      app: edge
    type: LoadBalancer
  status:
    loadBalancer:
      ingress:
      - ip: 203.0.113.200
        ipMode: VIP
- apiVersion: v1
  kind: Service
  metadata:
    name: db
    namespace: shop
  spec:
    clusterIP: None
    clusterIPs:
    - None
    ports:
    - port: 5432
- apiVersion: v1
  kind: Service
  metadata:
    name: payments
    namespace: shop
  spec:
    externalName: payments.example.com
    type: ExternalName
- addressType: IPv4
  apiVersion: discovery.k8s.io/v1
  endpoints:
  - addresses:
    - 192.0.2.1
    conditions:
      ready: true
  kind: EndpointSlice
  metadata:
    labels:
      kubernetes.io/service-name: kubernetes
    name: kubernetes
    namespace: default
  ports:
  - name: https
    port: 6443
    protocol: TCP
- addressType: IPv4
  apiVersion: discovery.k8s.io/v1
  endpoints:
  - addresses:
    - 192.0.2.130
    conditions:
      ready: true
      serving: true
      terminating: false
    nodeName: worker-1
  - addresses:
    - 192.0.2.194
    conditions:
      ready: true
    nodeName: worker-2
  - addresses:
    - 192.0.2.195
    conditions:
      ready: false
      serving: false
      terminating: false
    nodeName: worker-2
  kind: EndpointSlice
  metadata:
    labels:
      kubernetes.io/service-name: dns
    name: dns-x7k2p
    namespace: kube-system
  ports:
  - name: metrics
    port: 9253
    protocol: TCP
  - name: dns-tcp
    port: 5353
    protocol: TCP
  - name: dns
    port: 5353
    protocol: UDP
- addressType: IPv4
  apiVersion: discovery.k8s.io/v1
  endpoints:
  - addresses:
    - 192.0.2.131
    conditions:
      ready: true
    hints:
      forZones:
      - name: east
    nodeName: worker-1
  - addresses:
    - 192.0.2.196
    conditions:
      ready: false
      serving: true
      terminating: true
    nodeName: worker-2
  kind: EndpointSlice
  metadata:
    labels:
      kubernetes.io/service-name: edge
    name: edge-9qd4m
    namespace: shop
  ports:
  - name: https
    port: 8443
    protocol: TCP
  - name: quic
    port: 8443
    protocol: UDP
- apiVersion: v1
  kind: Node
  metadata:
    name: worker-1
  spec:
    podCIDRs:
    - 192.0.2.128/26
  status:
    addresses:
    - address: 192.0.2.1
      type: InternalIP
    - address: worker-1
      type: Hostname
- apiVersion: v1
  kind: Node
  metadata:
    name: worker-2
  status:
    addresses:
    - address: 192.0.2.2
      type: InternalIP
kind: List
metadata:
  resourceVersion: ""
