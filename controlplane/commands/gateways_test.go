package commands

import (
	"strings"
	"testing"
)

func TestTheGatewayControllerNamesABadFlag(t *testing.T) {
	for _, test := range []struct {
		addresses, ranges []string
		want              string
	}{
		{[]string{"0.0.0.0"}, nil, `--proxy-address "0.0.0.0" is not an IP address that other hosts can reach`},
		{[]string{"198.18.2.1:80"}, nil, `--proxy-address "198.18.2.1:80" is not`},
		{[]string{"198.18.2.1", "198.18.2.2"}, nil, "one address of each family"},
		{[]string{"198.18.2.1", "2001:db8::1"}, []string{"198.18.32.0"}, `--address-range "198.18.32.0" is not a CIDR`},
	} {
		if _, err := gatewayOptions(test.addresses, test.ranges); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%v and %v give %v, want %s", test.addresses, test.ranges, err, test.want)
		}
	}
}
