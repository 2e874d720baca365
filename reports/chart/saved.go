package chart

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/internal/files"
	"github.com/throughline/throughline/reports/internal/view"
)

// Suffix turns the name of a history's file into that of its saved drawing.
const Suffix = ".chart"

// edition changes whenever the same history would be drawn otherwise.
const edition = 1

// saved is a drawing in a file. It only spares Load the history, which is far
// larger: one that is missing, broken or made from anything else is passed over.
type saved struct {
	// Source names the edition, and the history's file by its digest.
	Source string `json:"source"`
	drawing
}

// Save draws h, which has just been saved at path, into a file beside it.
func Save(path string, h *history.History) error {
	d, err := newDrawing(h)
	if err != nil {
		return nil //nolint:nilerr // Load meets the same fault, and the page shows it
	}
	from, err := source(path)
	if err != nil {
		return err
	}
	data, err := json.Marshal(saved{from, *d})
	if err != nil {
		return err
	}
	return files.Write(path+Suffix, data)
}

// Load draws the history that is saved at path, with the result's violations flagged.
func Load(path string, violations []view.Violation) (*Chart, error) {
	if d := savedDrawing(path); d != nil {
		return d.flagged(violations), nil
	}
	h, err := history.Load(path)
	if err != nil {
		return nil, err
	}
	d, err := newDrawing(h)
	if err != nil {
		return nil, err
	}
	return d.flagged(violations), nil
}

func savedDrawing(path string) *drawing {
	if info, err := os.Lstat(path + Suffix); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	var s saved
	if data, err := files.Read(path + Suffix); err != nil || files.DecodeStrict(data, &s) != nil {
		return nil
	}
	if from, err := source(path); err != nil || from != s.Source {
		return nil
	}
	return &s.drawing
}

func source(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	digest := sha256.New()
	_, err = io.Copy(digest, io.LimitReader(f, files.MaxSize))
	return fmt.Sprintf("edition %d of sha256:%x", edition, digest.Sum(nil)), err
}
