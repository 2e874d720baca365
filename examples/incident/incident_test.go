package incident

import (
	"testing"

	"github.com/throughline/throughline/conformance"
)

func TestIncident(t *testing.T) {
	conformance.Test(t, conformance.Config{}, DNSRollout)
}
