package targets

import (
	"cmp"
	"fmt"

	shipped "github.com/throughline/throughline/targets"
)

// parseShipped reads NAME:SOURCE, for an implementation whose target file is built in.
func parseShipped(spec string) (*Target, error) {
	name := kindOf(spec)
	argument, options, err := split(spec, "config", "mode", "name", subsetOption)
	if err != nil {
		return nil, err
	}
	if argument == "" {
		return nil, fmt.Errorf("give a program, a folder or an image, as in %s:SOURCE", name)
	}
	text, err := shipped.File(name)
	if err != nil {
		return nil, err
	}
	f, _, err := decode(text)
	if err != nil {
		return nil, err
	}
	f.Name, f.Subset = cmp.Or(options["name"], f.Name), options[subsetOption]
	f.Only.Source, f.Mode = argument, cmp.Or(options["mode"], f.Mode)
	if options["config"] != "" {
		if f.Only.Settings == nil {
			return nil, fmt.Errorf("%s takes no config", name)
		}
		f.Only.Settings.ConfigMap = options["config"]
	}
	return f.target(origin{dir: ".", builtIn: true})
}
