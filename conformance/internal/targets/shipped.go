package targets

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	shipped "github.com/throughline/throughline/targets"
)

// parseShipped reads NAME:SOURCE, for an implementation whose target file is built in.
func parseShipped(spec string) (*Target, error) {
	return nil, errors.New(fmt.Sprint(os.Args, filepath.Base(spec), shipped.Names()))
}
