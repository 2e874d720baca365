// Document writes the catalog's page of the manual to the file that it is given.
package main

import (
	"fmt"
	"log"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/throughline/throughline/scenarios/catalog"
	"github.com/throughline/throughline/scenarios/timeline"
)

const introduction = `<!-- Generated from the code by make generate. -->

# The catalog

There are %d scenarios. A row stands for a scenario and its variants:

- **6**: ` + "`NAME-ipv6`" + ` does the same over IPv6.
- **U**: ` + "`upgrade/NAME`" + ` also takes every node through a crash, an upgrade and its rollback. Its label is ` + "`enduring`" + `.

A scenario runs on the targets that declare the features that it needs. One that is *pinned* names its own native
builds, and runs on the default target only. Its group, its features, and ` + "`core` or `pinned`" + ` are its labels.
`

func main() {
	var lines []*timeline.Timeline
	byName := map[string]*timeline.Timeline{}
	for _, scenario := range catalog.All() {
		t, err := scenario.Timeline()
		if err != nil {
			log.Fatal(err)
		}
		lines, byName[t.Name] = append(lines, t), t
	}
	page := fmt.Sprintf(introduction, len(lines)) + groups(lines, byName) + features()
	if err := os.WriteFile(os.Args[1], []byte(page), 0o644); err != nil {
		log.Fatal(err)
	}
}

func groups(lines []*timeline.Timeline, byName map[string]*timeline.Timeline) string {
	marks, isVariant := map[string]string{}, map[string]bool{}
	for _, t := range lines {
		for _, variant := range [][2]string{{"6", t.Name + "-ipv6"}, {"U", "upgrade/" + path.Base(t.Name)}} {
			if other := byName[variant[1]]; other != nil && other != t && strings.HasPrefix(other.Description, t.Description) {
				marks[t.Name], isVariant[other.Name] = marks[t.Name]+" "+variant[0], true
			}
		}
	}
	var page strings.Builder
	group := ""
	for _, t := range slices.DeleteFunc(lines, func(t *timeline.Timeline) bool { return isVariant[t.Name] }) {
		if path.Dir(t.Name) != group {
			group = path.Dir(t.Name)
			fmt.Fprintf(&page, "\n## %s\n\n| Scenario | Also | What must hold | Needs | Comes from |\n|---|---|---|---|---|\n", group)
		}
		needs := strings.Trim(fmt.Sprint(t.Needs()), "[]")
		if t.Build != "" {
			needs = "*pinned*"
		}
		fmt.Fprintf(&page, "| `%s` |%s | %s | %s | %s |\n", t.Name, marks[t.Name], t.Description, strings.ReplaceAll(needs, " ", ", "), strings.Join(t.Reports, ", "))
	}
	return page.String()
}

func features() string {
	page := "\n## Features\n\nThe core, which every target must have, is IPv4 ClusterIP and NodePort over TCP and UDP.\n\n| Feature | Kubernetes | Meaning |\n|---|---|---|\n"
	for _, f := range timeline.Features() {
		page += fmt.Sprintf("| `%s` | %s | %s |\n", f, map[bool]string{false: "requires it", true: "leaves it open"}[f.Optional()], f.About())
	}
	return page
}
