apiVersion: v1
kind: ConfigMap
metadata: {name: cilium-config}
data: {bpf-lb-proto-diff: "false"}
