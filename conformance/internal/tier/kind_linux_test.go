//go:build kind

package tier_test

import "testing"

func TestTheContractOnACluster(t *testing.T) { testContract(t, "kind") }
