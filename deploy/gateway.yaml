# The controller of Gateways and their routes, which also proxies HTTP. It reads the ConfigMap "throughline": see docs/kind.md.
apiVersion: v1
kind: ServiceAccount
metadata: {name: throughline-gateway, namespace: throughline-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: throughline-gateway}
rules:
  - {apiGroups: [""], resources: [namespaces, secrets], verbs: [list, watch]}
  - {apiGroups: [""], resources: [services], verbs: [list, watch, create, update, delete]}
  - {apiGroups: [""], resources: [services/status], verbs: [update]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch, create, update, delete]}
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gatewayclasses, gateways, httproutes, tlsroutes, tcproutes, udproutes, referencegrants, backendtlspolicies]
    verbs: [list, watch]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gatewayclasses/status, gateways/status, httproutes/status, tlsroutes/status, tcproutes/status, udproutes/status]
    verbs: [update]
  - {apiGroups: [networking.throughline.test], resources: [networkservices], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: throughline-gateway}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: throughline-gateway}
subjects: [{kind: ServiceAccount, name: throughline-gateway, namespace: throughline-system}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: throughline-gateway, namespace: throughline-system}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: throughline-gateway}
  template:
    metadata:
      labels: {app.kubernetes.io/name: throughline-gateway}
    spec:
      serviceAccountName: throughline-gateway
      terminationGracePeriodSeconds: 5
      containers:
        - name: controller
          image: localhost/throughline:latest
          imagePullPolicy: IfNotPresent
          command: [throughline, controller, gateway]
          args: ["--health-address=:10257", "--proxy-address=$(POD_IPS)", "--address-range=$(ADDRESSES)"]
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: POD_IPS, valueFrom: {fieldRef: {fieldPath: status.podIPs}}}
            - {name: ADDRESSES, valueFrom: {configMapKeyRef: {name: throughline, key: gateway-addresses}}}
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
