---
# Source: game/templates/config.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: game
data:
  example.yaml: |
    ---
    kind: Service
---
# Source: game/templates/disabled.yaml
---
# Source: game/templates/lobby.yaml
apiVersion: v1
kind: Service
metadata:
  name: lobby
  annotations:
spec:
  type: NodePort
  sessionAffinity: ClientIP
  ports:
    - port: 80
      targetPort: http
      nodePort:
  selector:
    app: lobby
---
# Source: game/templates/match.yaml
apiVersion: v1
kind: Service
metadata:
  name: match
spec:
  ipFamilyPolicy: RequireDualStack
  externalIPs: [203.0.113.9]
  ports:
    - {name: control, port: 7777}
    - {name: play, port: 7777, protocol: UDP}
---
# Source: game/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: lobby
spec:
  replicas: 2
