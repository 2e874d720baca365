set -eu
kubectl --namespace=throughline-system create configmap throughline --dry-run=client --output=yaml \
	--from-literal=api-host="$API_HOST" --from-literal=api-port="$API_PORT" --from-literal=cluster-cidr="$CLUSTER_CIDR" >settings.yaml
sed 's/command: \[throughline, agent\]/&\n          args: [--generation=v2]/' deploy/agent.yaml | kubectl apply --filename=settings.yaml --filename=-
