package kubeapi

import (
	"net/url"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
)

// selectableFields returns what a field selector may name on an object.
func selectableFields(obj object) fields.Set {
	set := fields.Set{}
	switch o := obj.(type) {
	case *corev1.Service:
		set = fields.Set{"spec.clusterIP": o.Spec.ClusterIP, "spec.type": string(o.Spec.Type)}
	case *corev1.Pod:
		set = fields.Set{
			"spec.nodeName":            o.Spec.NodeName,
			"spec.restartPolicy":       string(o.Spec.RestartPolicy),
			"spec.schedulerName":       o.Spec.SchedulerName,
			"spec.serviceAccountName":  o.Spec.ServiceAccountName,
			"spec.hostNetwork":         strconv.FormatBool(o.Spec.HostNetwork),
			"status.phase":             string(o.Status.Phase),
			"status.podIP":             o.Status.PodIP,
			"status.nominatedNodeName": o.Status.NominatedNodeName,
		}
	case *corev1.Node:
		set["spec.unschedulable"] = strconv.FormatBool(o.Spec.Unschedulable)
	case *corev1.Namespace:
		set["status.phase"] = string(o.Status.Phase)
	case *corev1.Secret:
		set["type"] = string(o.Type)
	case *corev1.Event:
		set = fields.Set{
			"involvedObject.apiVersion":      o.InvolvedObject.APIVersion,
			"involvedObject.fieldPath":       o.InvolvedObject.FieldPath,
			"involvedObject.kind":            o.InvolvedObject.Kind,
			"involvedObject.name":            o.InvolvedObject.Name,
			"involvedObject.namespace":       o.InvolvedObject.Namespace,
			"involvedObject.resourceVersion": o.InvolvedObject.ResourceVersion,
			"involvedObject.uid":             string(o.InvolvedObject.UID),
			"reason":                         o.Reason,
			"reportingComponent":             o.ReportingController,
			"source":                         o.Source.Component,
			"type":                           o.Type,
		}
	}
	set["metadata.name"], set["metadata.namespace"] = obj.GetName(), obj.GetNamespace()
	return set
}

// selector picks the objects of a list, watch or deletecollection.
type selector struct {
	scope  key // an empty part matches everything
	labels labels.Selector
	fields fields.Selector
}

func parseSelector(k *kind, scope key, query url.Values) (selector, error) {
	byLabel, err := labels.Parse(query.Get("labelSelector"))
	if err != nil {
		return selector{}, apierrors.NewBadRequest("labelSelector: " + err.Error())
	}
	byField, err := fields.ParseSelector(query.Get("fieldSelector"))
	if err != nil {
		return selector{}, apierrors.NewBadRequest("fieldSelector: " + err.Error())
	}
	known := selectableFields(k.empty())
	for _, req := range byField.Requirements() {
		if !known.Has(req.Field) {
			return selector{}, unservable{apierrors.NewBadRequest("field label not supported: " + req.Field)}
		}
	}
	return selector{scope, byLabel, byField}, nil
}

func (s selector) matches(r *record) bool {
	return r != nil &&
		(s.scope.namespace == "" || s.scope.namespace == r.namespace) &&
		(s.scope.name == "" || s.scope.name == r.name) &&
		s.labels.Matches(r.labels) && s.fields.Matches(r.fields)
}

// pick reduces records, in place, to the matching ones in key order.
func (s selector) pick(records []*record) []*record {
	records = slices.DeleteFunc(records, func(r *record) bool { return !s.matches(r) })
	slices.SortFunc(records, byKey)
	return records
}
