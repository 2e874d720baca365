package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/throughline/throughline/conformance/engine"
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
)

// loadTimelines reads a file, or every .json file in and below a folder. Of a report's folder, it reads the timelines alone.
func loadTimelines(path string) ([]engine.Case, error) {
	root, err := engine.FindTimeline(path)
	if err != nil {
		return nil, err
	}
	_, err = os.Stat(filepath.Join(root, "report.json"))
	isReport := err == nil
	var all []*scenarios.Scenario
	err = filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if file != root && (!strings.EqualFold(filepath.Ext(file), ".json") || isReport && entry.Name() != "timeline.json") {
			return nil
		}
		t, err := timeline.Load(file)
		if err == nil {
			all = append(all, scenarios.FromTimeline(t))
		}
		return err
	})
	if err == nil && len(all) == 0 {
		err = fmt.Errorf("%s has no timeline, whose file's name would end in .json", path)
	}
	if err != nil {
		return nil, err
	}
	return engine.Cases(all)
}

// saveTimelines writes each case as GROUP/name.json below the folder.
func saveTimelines(cases []engine.Case, folder string) error {
	for _, c := range cases {
		if err := c.Scenario.Save(filepath.Join(folder, filepath.FromSlash(c.Name)+".json")); err != nil {
			return err
		}
	}
	return nil
}
