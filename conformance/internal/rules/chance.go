package rules

import "math"

// surprise is -ln of the chance below which a count is taken for wrong. At one in 10^12, a thousand such tests stay below one in a billion.
const surprise = 12 * math.Ln10

// Implausible reports whether k of n independent draws rule out every chance from least to most. It applies Chernoff's
// bound: k or further, of draws that each have the chance p, have a chance of at most exp(-n D(k/n || p)), whatever n is.
func Implausible(k, n int, least, most float64) bool {
	if n == 0 {
		return false
	}
	seen := float64(k) / float64(n)
	p := min(max(seen, least), most)
	term := func(a, b float64) float64 {
		if a == 0 {
			return 0
		}
		return a * math.Log(a/b)
	}
	return float64(n)*(term(seen, p)+term(1-seen, 1-p)) > surprise
}
