package markdown

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/throughline/throughline/internal/printable"
	"github.com/throughline/throughline/reports/internal/view"
)

// A backslash does not stop a forge from making links and mentions, so text
// from users and targets goes into code spans and blocks, where nothing does.

// textLimit bounds one line, so that no single message can crowd out the rest.
const textLimit = 600

var (
	plainWord = regexp.MustCompile(`^[("]?([\pL\pN]+(['/-][\pL\pN]+)*|[0-9]+(\.[0-9]+){1,2})[)"]?[,.;:]?$`)
	backticks = regexp.MustCompile("`+")
)

// prose keeps ordinary words as they are, and makes code of any other. It must not begin a line.
func prose(text string) string {
	words := strings.Fields(view.Clip(strings.Join(printable.Lines(text), " "), textLimit))
	for i, word := range words {
		if !plainWord.MatchString(word) {
			bare := cmp.Or(strings.TrimRight(word, ",;"), word)
			words[i] = code(bare) + word[len(bare):]
		}
	}
	return strings.Join(words, " ")
}

func code(text string) string {
	text = view.Clip(printable.Line(text), textLimit)
	if strings.TrimSpace(text) == "" {
		return ""
	}
	fence := fenceFor(text, 1)
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}

// cell is code within a table, where a bar would end the cell, and a backslash could undo the bar's escape.
func cell(text string) string { return code(strings.ReplaceAll(text, "|", "¦")) }

// block takes lines that are already safe to show.
func block(lines []string) string {
	const most = 60
	var b strings.Builder
	for _, line := range lines[:min(len(lines), most)] {
		b.WriteString(view.Clip(line, textLimit) + "\n")
	}
	if len(lines) > most {
		b.WriteString("…\n")
	}
	fence := fenceFor(b.String(), 3)
	return fence + "text\n" + b.String() + fence + "\n"
}

// fenceFor returns more backticks than text has in a row.
func fenceFor(text string, least int) string {
	for _, run := range backticks.FindAllString(text, -1) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}
