# kube-proxy, in a pod that is also the pods' network, as Cilium's and Calico's are.
name: proxy-by-file
kind:
  daemonSet: kube-system/proxy
  network: true
  images: [proxy-0.tar, proxy-1.tar]
  install: [sh, install-proxy.sh, localhost/proxy:0]
  upgrade: [kubectl, --namespace=kube-system, set, image, daemonset/proxy, proxy=localhost/proxy:1]
  rollback: [kubectl, --namespace=kube-system, rollout, undo, daemonset/proxy]
  uninstall: [kubectl, delete, clusterrolebinding/proxy]
