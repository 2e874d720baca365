# The smallest target file: a name, and the command that runs a service proxy on one node. This one runs the built-in proxy.
name: my-proxy
command: [../bin/throughline, agent, "--kubeconfig=$(KUBECONFIG)", "--node-name=$(NODE_NAME)"]
