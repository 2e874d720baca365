apiVersion: v1
kind: Namespace
metadata:
  name: throughline-system
  labels:
    pod-security.kubernetes.io/enforce: privileged # for the agent
---
# Each controller elects its leader with a Lease here.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: throughline-election, namespace: throughline-system}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: throughline-election, namespace: throughline-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: throughline-election}
subjects:
  - {kind: ServiceAccount, name: throughline-gateway, namespace: throughline-system}
  - {kind: ServiceAccount, name: throughline-members, namespace: throughline-system}
  - {kind: ServiceAccount, name: throughline-policy, namespace: throughline-system}
  - {kind: ServiceAccount, name: throughline-subsets, namespace: throughline-system}
