apiVersion: v1
kind: Namespace
metadata:
  name: throughline-system
  labels:
    pod-security.kubernetes.io/enforce: privileged # for the agent
