# The native service proxy, in place of kube-proxy. It reads the ConfigMap "throughline": see docs/kind.md.
apiVersion: v1
kind: ServiceAccount
metadata: {name: throughline-agent, namespace: throughline-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: throughline-agent}
rules:
  - {apiGroups: [""], resources: [services, pods, nodes], verbs: [list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: throughline-agent}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: throughline-agent}
subjects: [{kind: ServiceAccount, name: throughline-agent, namespace: throughline-system}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: throughline-agent, namespace: throughline-system}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: throughline-agent}
  # Traffic flows on while a node has no agent, and the next one adopts what the last has pinned.
  updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 1}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: throughline-agent}
    spec:
      serviceAccountName: throughline-agent
      hostNetwork: true
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      terminationGracePeriodSeconds: 5
      containers:
        - name: agent
          image: localhost/throughline:latest
          imagePullPolicy: IfNotPresent
          command: [throughline, agent]
          args: [--install-cni]
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: CLUSTER_CIDR, valueFrom: {configMapKeyRef: {name: throughline, key: cluster-cidr}}}
            # The API's Service works only once the agent does.
            - {name: KUBERNETES_SERVICE_HOST, valueFrom: {configMapKeyRef: {name: throughline, key: api-host}}}
            - {name: KUBERNETES_SERVICE_PORT, valueFrom: {configMapKeyRef: {name: throughline, key: api-port}}}
          readinessProbe:
            httpGet: {host: 127.0.0.1, port: 10256, path: /livez}
            periodSeconds: 1
            timeoutSeconds: 5
          # It loads BPF programs, and sets sysctls of the node's loopback device.
          securityContext: {privileged: true, readOnlyRootFilesystem: true}
          volumeMounts:
            - {name: bpffs, mountPath: /sys/fs/bpf}
            - {name: state, mountPath: /var/lib/throughline}
            - {name: networks, mountPath: /etc/cni/net.d}
            - {name: plugins, mountPath: /opt/cni/bin}
      volumes:
        - {name: bpffs, hostPath: {path: /sys/fs/bpf, type: Directory}}
        - {name: state, hostPath: {path: /var/lib/throughline, type: DirectoryOrCreate}}
        - {name: networks, hostPath: {path: /etc/cni/net.d, type: DirectoryOrCreate}}
        - {name: plugins, hostPath: {path: /opt/cni/bin}}
