# kpng with its nftables back end: throughline run --target kpng:SOURCE
name: kpng
command: [kpng, kube, to-local, to-nft, --node-name=$(NODE_NAME), --cluster-cidrs=$(CLUSTER_CIDR)]
