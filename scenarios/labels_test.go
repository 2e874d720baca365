package scenarios_test

import (
	"reflect"
	"testing"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
)

func TestNodesHaveZonesAndLabelsWithoutACloud(t *testing.T) {
	written, err := scenarios.New("service/test", "", func(s *scenarios.Script) {
		a := s.Node("a")
		s.RelabelNodes("pool=blue", a)
		s.Zone("east", a)
		s.Hold(s.Client(a), s.Service("app", scenarios.TCP(80).To(s.Pods("app", 1))).ClusterIP())
		s.RelabelNodes("", a)
	}).Timeline()
	if err != nil {
		t.Fatal(err)
	}
	var got []map[string]string
	for a := range written.Actions() {
		if a.Kind() == timeline.KindLabelNode {
			got = append(got, a.LabelNode.Labels)
		}
	}
	want := []map[string]string{{"pool": "blue"}, {"pool": "blue", "topology.kubernetes.io/zone": "east"}, nil}
	if !reflect.DeepEqual(got, want) || len(written.Steps) != 2 {
		t.Errorf("the node is labelled %v in %d steps, want %v in 2", got, len(written.Steps), want)
	}
}
