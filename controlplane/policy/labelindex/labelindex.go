// Package labelindex finds the selectors that pick a pod, in a time that does not depend on
// those that ask for labels which the pod lacks. It is not a promised API.
package labelindex

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/throughline/throughline/internal/multimap"
)

// Term is something that labels can have: a key with a value, a key with any, or, if it is zero, anything at all.
type Term struct {
	key, value string
	exact      bool
}

// Terms lists all that the labels have.
func Terms(set labels.Set) []Term {
	terms := append(make([]Term, 0, 1+2*len(set)), Term{})
	for key, value := range set {
		terms = append(terms, Term{key: key}, Term{key, value, true})
	}
	return terms
}

// Demands returns at least one list of terms. Whatever the selector matches has a term of each list.
func Demands(s labels.Selector) (demands [][]Term) {
	requirements, _ := s.Requirements()
	for _, r := range requirements {
		switch r.Operator() {
		case selection.In, selection.Equals, selection.DoubleEquals:
			var terms []Term
			for _, value := range r.Values().List() {
				terms = append(terms, Term{r.Key(), value, true})
			}
			demands = append(demands, terms)
		case selection.Exists:
			demands = append(demands, []Term{{key: r.Key()}})
		default:
		}
	}
	if len(demands) == 0 {
		return [][]Term{{{}}}
	}
	return demands
}

// Named returns the label that every namespace has.
func Named(namespace string) labels.Set { return labels.Set{corev1.LabelMetadataName: namespace} }

// Selector picks pods by their labels and their namespace's.
type Selector struct{ Namespaces, Pods labels.Selector }

// anchor is where a selector is filed: under a term of the namespace and one of the pod.
type anchor struct{ namespace, pod Term }

type entry[T comparable] struct {
	Selector
	value   T
	anchors []anchor
}

// Index holds values, each with the selectors that stand for it.
type Index[T comparable] struct {
	byAnchor multimap.Map[anchor, *entry[T]]
	byValue  map[T][]*entry[T]
	// Examined counts the selectors that Find has tried.
	Examined int
}

// New returns an empty index.
func New[T comparable]() *Index[T] {
	return &Index[T]{byAnchor: multimap.Map[anchor, *entry[T]]{}, byValue: map[T][]*entry[T]{}}
}

// Add gives the value one more selector. Of the labels that it demands, it is filed under those that the fewest others are.
func (x *Index[T]) Add(value T, s Selector) {
	e, least := &entry[T]{Selector: s, value: value}, 0
	for _, namespaces := range Demands(s.Namespaces) {
		for _, pods := range Demands(s.Pods) {
			var anchors []anchor
			load := 0
			for _, namespace := range namespaces {
				for _, pod := range pods {
					anchors = append(anchors, anchor{namespace, pod})
					load += len(x.byAnchor[anchor{namespace, pod}])
				}
			}
			if e.anchors == nil || load < least {
				e.anchors, least = anchors, load
			}
		}
	}
	for _, a := range e.anchors {
		x.byAnchor.Add(a, e)
	}
	x.byValue[value] = append(x.byValue[value], e)
}

// Remove drops the value with all its selectors.
func (x *Index[T]) Remove(value T) {
	for _, e := range x.byValue[value] {
		for _, a := range e.anchors {
			x.byAnchor.Remove(a, e)
		}
	}
	delete(x.byValue, value)
}

// Find returns the values that have a selector which picks the pod.
func (x *Index[T]) Find(namespace, pod labels.Set) map[T]bool {
	found, podTerms := map[T]bool{}, Terms(pod)
	for _, outer := range Terms(namespace) {
		for _, inner := range podTerms {
			for e := range x.byAnchor[anchor{outer, inner}] {
				x.Examined++
				if e.Namespaces.Matches(namespace) && e.Pods.Matches(pod) {
					found[e.value] = true
				}
			}
		}
	}
	return found
}
