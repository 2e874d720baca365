# The controller that turns the members of NetworkServices into EndpointSlices.
apiVersion: v1
kind: ServiceAccount
metadata: {name: throughline-members, namespace: throughline-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: throughline-members}
rules:
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch, create, update, delete]}
  - {apiGroups: [networking.throughline.test], resources: [networkservices], verbs: [list, watch]}
  - {apiGroups: [networking.throughline.test], resources: [networkservices/status], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: throughline-members}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: throughline-members}
subjects: [{kind: ServiceAccount, name: throughline-members, namespace: throughline-system}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: throughline-members, namespace: throughline-system}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: throughline-members}
  template:
    metadata:
      labels: {app.kubernetes.io/name: throughline-members}
    spec:
      serviceAccountName: throughline-members
      terminationGracePeriodSeconds: 5
      containers:
        - name: controller
          image: localhost/throughline:latest
          imagePullPolicy: IfNotPresent
          command: [throughline, controller, members]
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
