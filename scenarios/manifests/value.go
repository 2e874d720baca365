package manifests

import (
	"crypto/sha256"
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/throughline/throughline/scenarios/timeline"
)

const nullTag, mergeTag = "!!null", "!!merge"

// reading is the reading of one object. It keeps the first fault, so that the
// code which picks an object apart need not check each step.
type reading struct {
	// subject names the object in a fault, as in "Service shop/web".
	subject string
	fault   *fault
}

func (r *reading) err() error {
	if r.fault == nil {
		return nil
	}
	return r.fault
}

// value is a part of an object. Absent, null and mistyped values read as zero.
type value struct {
	*reading
	// node is nil if the value is absent, and place is then the mapping that lacks it.
	node, place *yaml.Node
	path        string
}

func rootValue(n *yaml.Node) value { return value{reading: &reading{}}.child(n, "") }

func (v value) child(n *yaml.Node, path string) value {
	v.node, v.place, v.path = unalias(n), n, path
	if v.node.ShortTag() == nullTag {
		v.node = nil
	}
	return v
}

func unalias(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func (v value) present() bool { return v.node != nil }

// empty reports whether the value is absent, "", [] or {}.
func (v value) empty() bool { return v.node == nil || v.node.Value == "" && len(v.node.Content) == 0 }

func (v value) fail(format string, args ...any) {
	if v.fault != nil {
		return
	}
	v.fault = faultAt(v.place, "%s", strings.TrimSpace(v.path+" "+fmt.Sprintf(format, args...)))
	if v.subject != "" {
		v.fault.cause = v.subject + ": " + v.fault.cause
	}
}

// want records that the value is not what it must be.
func (v value) want(what string) {
	switch {
	case v.node == nil:
		v.fail("is missing: it must be %s", what)
	case v.node.Kind == yaml.MappingNode:
		v.fail("must be %s, not a mapping", what)
	case v.node.Kind == yaml.SequenceNode:
		v.fail("must be %s, not a list", what)
	default:
		v.fail("must be %s, not %.70q", what, v.node.Value)
	}
}

func (v value) is(kind yaml.Kind, what string) bool {
	if v.present() && v.node.Kind != kind {
		v.want(what)
	}
	return v.present() && v.node.Kind == kind
}

// field returns a mapping's value for name. A repeated name is a fault, since one of its values would be lost.
func (v value) field(name string) value {
	found := value{reading: v.reading, place: v.place, path: strings.TrimPrefix(v.path+"."+name, ".")}
	var first, owner *yaml.Node
	v.eachField(func(in, key, n *yaml.Node) {
		switch {
		case key.Value != name:
		case first == nil:
			first, owner, found = key, in, v.child(n, found.path)
		case in == owner && key != first && v.path == "":
			v.child(key, found.path).fail(`is given twice, first on line %d: is a "---" line missing between two objects?`, first.Line)
		case in == owner && key != first:
			v.child(key, found.path).fail("is given twice, first on line %d", first.Line)
		}
	})
	return found
}

// eachField visits a mapping's own fields, then those that "<<" merges in.
func (v value) eachField(visit func(in, key, n *yaml.Node)) {
	if !v.is(yaml.MappingNode, "a mapping") {
		return
	}
	var merged []*yaml.Node
	for pair := range slices.Chunk(v.node.Content, 2) {
		switch key, n := unalias(pair[0]), pair[1]; {
		case key.Tag != mergeTag:
			visit(v.node, key, n)
		case unalias(n).Kind == yaml.SequenceNode:
			merged = append(merged, unalias(n).Content...)
		default:
			merged = append(merged, n)
		}
	}
	for _, n := range merged {
		v.child(n, v.path).eachField(visit)
	}
}

// others returns the names of the mapping's fields that say something, apart from the given ones.
func (v value) others(except ...string) []string {
	var names []string
	v.eachField(func(_, key, n *yaml.Node) {
		if !slices.Contains(except, key.Value) && !v.child(n, "").empty() {
			names = append(names, printable(key.Value))
		}
	})
	return names
}

// printable quotes a name from a manifest unless it is plain.
func printable(name string) string {
	quoted := fmt.Sprintf("%+.100q", name)
	if name != "" && quoted == `"`+name+`"` && !strings.Contains(name, " ") {
		return name
	}
	return quoted
}

func (v value) items() []value {
	if !v.is(yaml.SequenceNode, "a list") {
		return nil
	}
	items := make([]value, len(v.node.Content))
	for i, n := range v.node.Content {
		items[i] = v.child(n, v.path+"["+strconv.Itoa(i)+"]")
	}
	return items
}

func (v value) text() string {
	if !v.is(yaml.ScalarNode, "text") {
		return ""
	}
	return v.node.Value
}

// number reads a whole number that must be there.
func (v value) number(least, most int) int {
	var n float64
	if v.present() && v.node.Kind == yaml.ScalarNode && v.node.Decode(&n) == nil &&
		n == math.Trunc(n) && n >= float64(least) && n <= float64(most) {
		return int(n)
	}
	what := fmt.Sprintf("a whole number from %d to %d", least, most)
	if v.present() && v.node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 {
		what += " without quotes"
	}
	v.want(what)
	return 0
}

func (v value) port() uint16 { return uint16(v.number(1, math.MaxUint16)) }

// optionalPort reads a port for which 0 means the same as none.
func (v value) optionalPort() uint16 {
	if !v.present() {
		return 0
	}
	return uint16(v.number(0, math.MaxUint16))
}

func (v value) flag(otherwise bool) bool {
	if v.present() && (v.node.Kind != yaml.ScalarNode || v.node.Decode(&otherwise) != nil) {
		v.want("true or false")
	}
	return otherwise
}

func (v value) address() netip.Addr {
	addr, err := netip.ParseAddr(v.text())
	if err != nil {
		v.want("an IP address")
	}
	return addr.Unmap()
}

// variable reports whether the value is still to be filled in, as by envsubst.
func (v value) variable() bool { return shellVariable.MatchString(v.text()) }

var shellVariable = regexp.MustCompile(`\$(\{[^}]+\}|\(?[A-Za-z_])`)

// addressOr takes a variable for an address of the given family, which is the same wherever the text is.
func (v value) addressOr(family timeline.Family) netip.Addr {
	if !v.variable() {
		return v.address()
	}
	sum := sha256.Sum256([]byte(v.text()))
	if sum[0] = 0xfd; family == timeline.IPv6 {
		return netip.AddrFrom16([16]byte(sum[:16]))
	}
	return netip.AddrFrom4([4]byte(sum[:4]))
}

func (v value) prefix() netip.Prefix {
	if v.variable() { // which surely stands for fewer than all
		return netip.PrefixFrom(v.addressOr(timeline.IPv4), 32)
	}
	prefix, err := netip.ParsePrefix(strings.TrimSpace(v.text()))
	if err != nil {
		v.want("an address range such as 192.0.2.0/24")
	}
	return prefix
}

// choice reads one of the allowed words. The first is the default.
func choice[T ~string](v value, allowed ...T) T {
	word := T(v.text())
	if slices.Contains(allowed, word) {
		return word
	}
	if word != "" {
		v.want(fmt.Sprintf("one of %v", allowed))
	}
	return allowed[0]
}
