package subset

import (
	"cmp"
	"hash/fnv"
)

// rank is a name's place in one Service's order of preference. These hashes are
// part of Steady's behaviour: other ones would choose other nodes.
type rank struct {
	score uint64
	name  string
}

func rankOf(name string, salt uint64) rank { return rank{mix(hashName(name) ^ salt), name} }

func (a rank) compare(b rank) int {
	return cmp.Or(cmp.Compare(a.score, b.score), cmp.Compare(a.name, b.name))
}

func hashName(name string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(name)) // a hash cannot fail
	return mix(h.Sum64())
}

// mix is the finaliser of SplitMix64: every bit of x reaches every bit of the result.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
