# The native agent, as a user would test a proxy of their own.
name: agent-by-file
kind:
  daemonSet: throughline-system/throughline-agent
  images: [throughline.tar]
  install: [sh, install-agent.sh]
  upgrade:
    - kubectl
    - --namespace=throughline-system
    - patch
    - daemonset/throughline-agent
    - '--patch={"spec": {"template": {"spec": {"containers": [{"name": "agent", "args": ["--generation=v3"]}]}}}}'
  rollback: [kubectl, --namespace=throughline-system, rollout, undo, daemonset/throughline-agent]
  dump: [throughline, agent, services]
