// Document writes the manual's page of the rules to the file that it is given.
package main

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/checks"
)

const introduction = `<!-- Generated from the code by make generate. -->

# The rules

Every violation names one of these rules, and blames the component that has the rule's role. A rule's ID never changes.
` + "`throughline list --rules`" + ` prints the same list. [Promises and verdicts](promises.md) says when a rule applies.
`

var sections = []struct {
	basis history.Basis
	text  string
}{
	{history.Kubernetes, "## What Kubernetes requires\n\nEach ID links to the place where Kubernetes or the Gateway API says so."},
	{history.Throughline, "## Throughline's stricter promises\n\nKubernetes does not make these, but users count on them. Reports count them apart."},
}

func main() {
	var page strings.Builder
	page.WriteString(introduction)
	for _, section := range sections {
		fmt.Fprintf(&page, "\n%s\n\n| Rule | Promise | Role | What holds |\n|---|---|---|---|\n", section.text)
		for _, r := range checks.Rules() {
			id := "`" + r.ID + "`"
			if r.Source != "" {
				id = "[" + id + "](" + r.Source + ")"
			}
			if r.Basis() == section.basis {
				fmt.Fprintf(&page, "| %s | %s | %s | %s |\n", id, r.Promise, cmp.Or(r.Blames, "any"), r.Text)
			}
		}
	}
	if err := os.WriteFile(os.Args[1], []byte(page.String()), 0o644); err != nil {
		log.Fatal(err)
	}
}
