// Package junit renders a report as JUnit XML. A test case fails exactly where
// the run does, so against a baseline a known failure is skipped.
package junit

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/throughline/throughline/internal/printable"
	"github.com/throughline/throughline/reports/internal/view"
)

type counts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Skipped  int `xml:"skipped,attr"`
	// Time is in seconds.
	Time    string `xml:"time,attr"`
	seconds float64
}

type document struct {
	XMLName xml.Name `xml:"testsuites"`
	Name    string   `xml:"name,attr"`
	counts
	Suites []*suite `xml:"testsuite"`
}

type suite struct {
	Name string `xml:"name,attr"`
	counts
	Timestamp  string     `xml:"timestamp,attr,omitempty"`
	Properties []property `xml:"properties>property"`
	Cases      []testCase `xml:"testcase"`
}

type property struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

type testCase struct {
	Name    string   `xml:"name,attr"`
	Class   string   `xml:"classname,attr"`
	Time    string   `xml:"time,attr"`
	Failure *outcome `xml:"failure"`
	Error   *outcome `xml:"error"`
	Skipped *outcome `xml:"skipped"`
	Output  *output  `xml:"system-out"`
	seconds float64
}

type outcome struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",cdata"`
}

type output struct {
	Text string `xml:",cdata"`
}

// Render makes a suite for each column of the report, and one for what is wrong with the run as a whole.
func Render(r *view.Report) ([]byte, error) {
	doc := &document{Name: "throughline"}
	for _, column := range r.Columns {
		s := doc.addSuite(r, column)
		for _, result := range r.Where(func(r *view.Result) bool { return r.Column == column }) {
			doc.add(s, scenarioCase(result))
		}
	}
	if len(r.Lost) > 0 {
		message := printable.Line("the new build lacks " + strings.Join(r.Lost, ", "))
		doc.add(doc.addSuite(r, "upgrade"), testCase{Name: "no feature is lost", Class: "upgrade", Failure: &outcome{Message: message, Type: "lost feature"}})
	}
	problems := r.Warnings
	if len(problems) == 0 && r.Status == view.Errored && r.Tally[view.Errored] == 0 {
		problems = []string{r.Headline}
	}
	if len(problems) > 0 {
		s := doc.addSuite(r, "run")
		doc.add(s, testCase{Name: "the run is complete", Class: "run", Error: &outcome{Message: printable.Line(strings.Join(problems, " "))}})
		for _, name := range r.Unfinished {
			doc.add(s, testCase{Name: printable.Line(name), Class: "run", Skipped: &outcome{Message: "the run was interrupted"}})
		}
	}
	data, err := xml.MarshalIndent(doc, "", "  ")
	return slices.Concat([]byte(xml.Header+"<!-- "+view.Marker+" -->\n"), data, []byte("\n")), err
}

func (d *document) addSuite(r *view.Report, name string) *suite {
	s := &suite{Name: printable.Line(name)}
	if !r.Started.IsZero() {
		s.Timestamp = r.Started.UTC().Format("2006-01-02T15:04:05")
	}
	for _, f := range r.Facts {
		s.Properties = append(s.Properties, property{f.Label, printable.Line(f.Text)})
	}
	for _, t := range r.Targets {
		if name != t.Name && !strings.HasPrefix(name, t.Name+" (") {
			continue
		}
		for _, b := range t.Builds {
			text := strings.Join(strings.Fields(b.Name+" "+b.Version+" "+b.Digest), " ")
			s.Properties = append(s.Properties, property{cmp.Or(b.Role, "build"), printable.Line(text)})
		}
	}
	d.Suites = append(d.Suites, s)
	return s
}

func (d *document) add(s *suite, c testCase) {
	c.Time = formatSeconds(c.seconds)
	s.Cases = append(s.Cases, c)
	for _, n := range []*counts{&d.counts, &s.counts} {
		n.Tests++
		n.seconds += c.seconds
		n.Time = formatSeconds(n.seconds)
		switch {
		case c.Failure != nil:
			n.Failures++
		case c.Error != nil:
			n.Errors++
		case c.Skipped != nil:
			n.Skipped++
		}
	}
}

func formatSeconds(seconds float64) string { return fmt.Sprintf("%.3f", seconds) }

func scenarioCase(r *view.Result) testCase {
	group, _, _ := strings.Cut(r.Scenario, "/")
	class := r.Column + ".required." + group
	if len(r.Optional) > 0 {
		class = r.Column + ".optional." + group
	}
	c := testCase{Name: printable.Line(r.Scenario), Class: printable.Line(class), seconds: r.Seconds}
	explanation := strings.Join(r.Explain("", math.MaxInt), "\n")
	switch {
	case r.Status == view.Failed:
		message := "failed"
		if len(r.Violations) > 0 {
			message = r.Violations[0].Promise + ": " + r.Violations[0].Message
		}
		c.Failure = &outcome{Message: printable.Lines(message)[0], Type: printable.Line(strings.Join(r.Promises, ",")), Text: explanation}
	case r.Status == view.Errored:
		c.Error = &outcome{Message: printable.Lines(r.Reason)[0], Text: explanation}
	case r.Regression:
		c.Failure = &outcome{Message: printable.Line(r.Change), Type: "regression", Text: explanation}
	case r.Status == view.Known:
		c.Skipped = &outcome{Message: printable.Line("known failure: " + r.Reason), Text: explanation}
	case r.Status == view.Skipped:
		c.Skipped = &outcome{Message: printable.Line(r.Reason)}
	}
	var lines []string
	for _, part := range []struct {
		label string
		texts []string
	}{{"", []string{r.Traffic}}, {"fixed: ", r.Fixes}, {"tolerated: ", r.Gaps()}, {"waiver: ", r.Waivers}, {"note: ", r.Notes}} {
		for _, text := range part.texts {
			if text != "" {
				lines = append(lines, part.label+printable.Line(text))
			}
		}
	}
	if len(lines) > 0 {
		c.Output = &output{strings.Join(lines, "\n")}
	}
	return c
}
