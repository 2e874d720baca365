set -eu
nodes=$(kubectl get nodes --output=jsonpath='{range .items[*]}{.metadata.name},{.spec.podCIDR},{.status.addresses[0].address} {end}')
kubectl --namespace=kube-system apply --filename=- <<END
apiVersion: v1
kind: ServiceAccount
metadata: {name: proxy}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: proxy}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node-proxier"}
subjects: [{kind: ServiceAccount, name: proxy, namespace: kube-system}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: proxy}
spec:
  selector:
    matchLabels: {app: proxy}
  template:
    metadata:
      labels: {app: proxy}
    spec:
      serviceAccountName: proxy
      hostNetwork: true
      tolerations: [{operator: Exists}]
      containers:
        - name: proxy
          image: $1
          securityContext: {privileged: true}
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: KUBERNETES_SERVICE_HOST, value: "$API_HOST"}
            - {name: KUBERNETES_SERVICE_PORT, value: "$API_PORT"}
          volumeMounts: [{name: cni, mountPath: /cni}]
          command:
            - sh
            - -euc
            - |
              for node in $nodes; do
                IFS=, && set -- \$node && unset IFS
                if [ \$1 != \$NODE_NAME ]; then ip route replace \$2 via \$3; continue; fi
                echo '{"cniVersion": "0.4.0", "name": "own", "type": "ptp",
                  "ipam": {"type": "host-local", "subnet": "'\$2'", "routes": [{"dst": "0.0.0.0/0"}]}}' >/cni/own.conf
              done
              exec kube-proxy --hostname-override=\$NODE_NAME --cluster-cidr=$CLUSTER_CIDR --oom-score-adj=0 \\
                --conntrack-max-per-core=0 --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0
      volumes: [{name: cni, hostPath: {path: /etc/cni/net.d}}]
END
