package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/throughline/throughline/scenarios/catalog"
)

// repeatCommand runs the case again into a folder of its own, so that it leaves the report alone.
func (e *Engine) repeatCommand(c Case, seed uint64) string {
	words := []string{"throughline", "run"}
	for _, flag := range [][3]string{
		{"--target", e.options.Target}, {"--from", e.options.From}, {"--to", e.options.To}, {"--with", e.options.With},
		{"--tier", e.options.Tier, "netns"}, {"--api", e.options.API, embeddedAPI}, {"--image", e.options.Image},
	} {
		if flag[1] != "" && flag[1] != flag[2] { // the third is the default
			words = append(words, flag[0], quote(portable(flag[1])))
		}
	}
	if e.options.Tolerate > 0 {
		words = append(words, "--tolerate", e.options.Tolerate.String())
	}
	if catalog.Has(c.Scenario) {
		words = append(words, "--focus", quote("^"+regexp.QuoteMeta(c.Name)+"$"))
	} else {
		words = append(words, "--timeline", quote(portable(filepath.Join(e.options.Out, "scenarios", c.Name, "timeline.json"))))
	}
	out := path.Join("repeat", c.Name)
	if filepath.Clean(portable(e.options.Out)) == out {
		out += "-again"
	}
	return strings.Join(append(words, "--seed", fmt.Sprint(seed), "--out", quote(out)), " ")
}

// portable makes the paths in a flag's value relative, where they are below the working folder.
func portable(value string) string {
	dir, err := os.Getwd()
	if err != nil || dir == "/" {
		return value
	}
	return regexp.MustCompile(`(^|[:=])`+regexp.QuoteMeta(dir)+`/`).ReplaceAllString(value, "${1}./")
}

// FindTimeline returns the file that a repeat command names. The report's folder may have been moved or renamed since,
// as a downloaded artifact is: it is then looked for as the working folder, and directly below that.
func FindTimeline(file string) (string, error) {
	_, err := os.Stat(file)
	i := strings.LastIndex(filepath.ToSlash(file), "/scenarios/")
	if !errors.Is(err, fs.ErrNotExist) || i < 0 {
		return file, nil
	}
	var found []string
	entries, _ := os.ReadDir(".") // then there is none below it
	for _, dir := range append([]string{"."}, names(entries)...) {
		if _, err := os.Stat(filepath.Join(dir, file[i:])); err == nil {
			found = append(found, filepath.Join(dir, file[i:]))
		}
	}
	switch len(found) {
	case 0:
		return "", fmt.Errorf("%w; to repeat a scenario of a report, run the command in the report's folder", err)
	case 1:
		return found[0], nil
	}
	return "", fmt.Errorf("there is no %s, and several reports here have that timeline: %s", file, strings.Join(found, ", "))
}

func names(entries []fs.DirEntry) (all []string) {
	for _, entry := range entries {
		all = append(all, entry.Name())
	}
	return all
}

// quote makes one word of text for a POSIX shell.
func quote(text string) string {
	if strings.Trim(strings.ToLower(text), "abcdefghijklmnopqrstuvwxyz0123456789_-+=:,./@") == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
