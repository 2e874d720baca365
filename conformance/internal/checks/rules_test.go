package checks

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// declaredIDs lists the IDs of all rules that the subjects' sources have.
func declaredIDs(t *testing.T) (ids []string) {
	t.Helper()
	sources, _ := filepath.Glob("../rules/*/*.go")
	for _, source := range sources {
		file, err := parser.ParseFile(token.NewFileSet(), source, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			pair, isPair := node.(*ast.KeyValueExpr)
			if !isPair {
				continue
			}
			key, isName := pair.Key.(*ast.Ident)
			value, isLiteral := pair.Value.(*ast.BasicLit)
			if isName && isLiteral && key.Name == "ID" {
				id, _ := strconv.Unquote(value.Value)
				ids = append(ids, id)
			}
		}
	}
	return ids
}

func TestEveryRuleIsListedOnceWithItsSentenceAndSource(t *testing.T) {
	listed := map[string]int{}
	for _, r := range Rules() {
		listed[r.ID]++
		if !regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)+$`).MatchString(r.ID) || r.Promise == "" || !strings.HasSuffix(r.Text, ".") ||
			r.Source != "" && !strings.HasPrefix(r.Source, "https://") {
			t.Errorf("the rule %+v needs an ID, a promise, a sentence, and no source but an address", r)
		}
	}
	declared := declaredIDs(t)
	for _, id := range declared {
		if listed[id] != 1 {
			t.Errorf("the rule %s is listed %d times", id, listed[id])
		}
	}
	if len(declared) != len(listed) {
		t.Errorf("%d rules are declared, and %d listed", len(declared), len(listed))
	}
}
