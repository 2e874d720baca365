# kube-proxy under the role that Kubernetes ships for it. The tier gives it its image and command.
apiVersion: v1
kind: ServiceAccount
metadata: {name: kube-proxy, namespace: throughline-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: throughline-kube-proxy}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node-proxier"}
subjects: [{kind: ServiceAccount, name: kube-proxy, namespace: throughline-system}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: kube-proxy, namespace: throughline-system}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: kube-proxy}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kube-proxy}
    spec:
      serviceAccountName: kube-proxy
      hostNetwork: true
      tolerations: [{operator: Exists}]
      terminationGracePeriodSeconds: 5
      containers:
        - name: kube-proxy
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          securityContext: {privileged: true}
          volumeMounts: [{name: xtables-lock, mountPath: /run/xtables.lock}]
      volumes:
        - {name: xtables-lock, hostPath: {path: /run/xtables.lock, type: FileOrCreate}}
