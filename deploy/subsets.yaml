# The controller of node subsets. It reads the ConfigMap "throughline": see docs/kind.md.
apiVersion: v1
kind: ServiceAccount
metadata: {name: throughline-subsets, namespace: throughline-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: throughline-subsets}
rules:
  - {apiGroups: [""], resources: [nodes, services], verbs: [list, watch]}
  - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: throughline-subsets}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: throughline-subsets}
subjects: [{kind: ServiceAccount, name: throughline-subsets, namespace: throughline-system}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: throughline-subsets, namespace: throughline-system}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: throughline-subsets}
  template:
    metadata:
      labels: {app.kubernetes.io/name: throughline-subsets}
    spec:
      serviceAccountName: throughline-subsets
      terminationGracePeriodSeconds: 5
      containers:
        - name: controller
          image: localhost/throughline:latest
          imagePullPolicy: IfNotPresent
          command: [throughline, controller]
          args: ["--cloud=$(CLOUD)"]
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: CLOUD, valueFrom: {configMapKeyRef: {name: throughline, key: cloud}}}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
