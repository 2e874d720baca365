package kind

import (
	"io/fs"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/throughline/throughline/deploy"
)

func TestManifestsAreSoundAndGrantLittle(t *testing.T) {
	names, err := fs.Glob(deploy.Files, "*.yaml")
	if err != nil || len(names) == 0 {
		t.Fatal(names, err)
	}
	for _, name := range append(names, kubeProxyManifest) {
		m, err := readManifest(name)
		if err != nil {
			t.Fatal(err)
		}
		for _, object := range m {
			role := &rbacv1.ClusterRole{}
			typed := map[string]any{
				"Namespace": &corev1.Namespace{}, "ServiceAccount": &corev1.ServiceAccount{}, "PersistentVolumeClaim": &corev1.PersistentVolumeClaim{},
				"ClusterRole": role, "ClusterRoleBinding": &rbacv1.ClusterRoleBinding{}, "Role": role, "RoleBinding": &rbacv1.RoleBinding{},
				"DaemonSet": &appsv1.DaemonSet{}, "Deployment": &appsv1.Deployment{}, "Job": &batchv1.Job{},
			}[object.GetKind()]
			if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, typed, true); err != nil {
				t.Errorf("%s: %s %s: %v", name, object.GetKind(), object.GetName(), err)
			}
			for _, rule := range role.Rules {
				readsCertificates := name == "gateway.yaml" && slices.Equal(rule.Verbs, []string{"list", "watch"})
				if words := slices.Concat(rule.APIGroups, rule.Resources, rule.Verbs); slices.Contains(words, "*") || slices.Contains(words, "secrets") && !readsCertificates {
					t.Errorf("%s grants %v", name, rule)
				}
				if name == agentManifest && !slices.Equal(rule.Verbs, []string{"list", "watch"}) {
					t.Errorf("the agent may %v", rule)
				}
			}
		}
	}
}
