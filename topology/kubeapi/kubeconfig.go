package kubeapi

import "fmt"

// Kubeconfig returns a kubeconfig for a plain-HTTP server at url.
func Kubeconfig(url string) []byte {
	return fmt.Appendf(nil, `apiVersion: v1
kind: Config
current-context: throughline
clusters:
- name: throughline
  cluster:
    server: %q
users:
- name: throughline
  user: {}
contexts:
- name: throughline
  context:
    cluster: throughline
    user: throughline
`, url)
}
