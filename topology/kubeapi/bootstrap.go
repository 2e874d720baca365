package kubeapi

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// bootstrap stores what a kube-apiserver makes for itself. The API's own Service leads nowhere, so proxies are told to leave it alone.
func (s *Server) bootstrap(clusterIP string) error {
	for _, name := range []string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic, corev1.NamespaceNodeLease} {
		if err := s.ensureNamespace(name); err != nil {
			return err
		}
	}
	labels := map[string]string{"component": "apiserver", "provider": "kubernetes", "service.kubernetes.io/service-proxy-name": "none"}
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "kubernetes", Labels: labels},
		Spec:       corev1.ServiceSpec{ClusterIP: clusterIP, Ports: []corev1.ServicePort{{Name: "https", Port: 443, TargetPort: intstr.FromInt32(6443)}}},
	}
	_, err := s.put(write{kind: s.kindNamed(corev1.SchemeGroupVersion.WithKind("Service")), key: key{metav1.NamespaceDefault, service.Name}}, service)
	return err
}

// ensureNamespace needs s.mu held.
func (s *Server) ensureNamespace(name string) (err error) {
	w := write{kind: s.kindNamed(corev1.SchemeGroupVersion.WithKind("Namespace")), key: key{name: name}}
	if !s.exists(w) {
		_, err = s.put(w, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	return err
}
