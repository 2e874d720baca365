//go:build conformance

package conformance_test

import (
	"os"
	"testing"

	"github.com/onsi/ginkgo/v2"

	"github.com/throughline/throughline/conformance"
	"github.com/throughline/throughline/scenarios/catalog"
)

// TestCatalog is what make conformance runs.
func TestCatalog(t *testing.T) {
	// Ginkgo runs a suite in its binary's folder, but the user's paths start from where make ran.
	if dir := os.Getenv("THROUGHLINE_DIR"); dir != "" {
		t.Chdir(dir)
	}
	conformance.Describe(conformance.Config{}, catalog.All()...)
	ginkgo.RunSpecs(t, "Throughline")
}
