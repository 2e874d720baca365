# The controller of network policy, and what the agent needs beyond its own role once it has the flag --policy.
apiVersion: v1
kind: ServiceAccount
metadata: {name: throughline-policy, namespace: throughline-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: throughline-policy}
rules:
  - {apiGroups: [""], resources: [pods, namespaces], verbs: [list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list, watch]}
  - {apiGroups: [policy.throughline.test], resources: [sharedpolicies, addresssets], verbs: [list, watch, create, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: throughline-agent-policy}
rules:
  - {apiGroups: [policy.throughline.test], resources: [sharedpolicies, addresssets], verbs: [list, watch]}
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch, update]} # to lift the start-up taint
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: throughline-agent-policy}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: throughline-agent-policy}
subjects: [{kind: ServiceAccount, name: throughline-agent, namespace: throughline-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: throughline-policy}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: throughline-policy}
subjects: [{kind: ServiceAccount, name: throughline-policy, namespace: throughline-system}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: throughline-policy, namespace: throughline-system}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: throughline-policy}
  template:
    metadata:
      labels: {app.kubernetes.io/name: throughline-policy}
    spec:
      serviceAccountName: throughline-policy
      tolerations: [{key: policy.throughline.test/not-ready, operator: Exists}] # which is lifted only once it runs
      terminationGracePeriodSeconds: 5
      containers:
        - name: controller
          image: localhost/throughline:latest
          imagePullPolicy: IfNotPresent
          command: [throughline, controller, policy]
          args: ["--health-address=:10257"]
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
          readinessProbe:
            httpGet: {port: 10257, path: /healthz}
            periodSeconds: 1
            timeoutSeconds: 5
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
