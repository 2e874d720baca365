package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/throughline/throughline/internal/files"
)

// build compiles the command with the mutant's edits laid over the sources, and returns its path. It writes only into dir.
func (m mutant) build(ctx context.Context, root, dir string) (string, error) {
	changed, err := m.apply(root)
	if err != nil {
		return "", err
	}
	goFiles, cFiles := map[string]string{}, map[string]string{}
	for name, text := range changed {
		original, copied := filepath.Join(root, name), filepath.Join(dir, "source", name)
		if err := files.Write(copied, []byte(text)); err != nil {
			return "", err
		}
		if filepath.Ext(name) == ".go" {
			goFiles[original] = copied
		} else {
			cFiles[original] = copied
		}
	}
	if err := compileBPF(ctx, dir, cFiles, goFiles); err != nil {
		return "", err
	}
	overlay, program := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "throughline")
	if err := files.WriteJSON(overlay, map[string]any{"Replace": goFiles}); err != nil {
		return "", err
	}
	return program, runGo(ctx, root, nil, "build", "-overlay", overlay, "-buildvcs=false", "-ldflags=-s -w", "-o", program, "./cmd/throughline")
}

// compileBPF makes the objects of each package that has a changed C file, as go generate does, and adds them to the overlay.
func compileBPF(ctx context.Context, dir string, cFiles, overlay map[string]string) error {
	var roots []map[string]string
	packages := map[string]bool{}
	for original, copied := range cFiles {
		roots = append(roots, map[string]string{"type": "file", "name": original, "external-contents": copied})
		packages[filepath.Dir(filepath.Dir(original))] = true // the sources are in its folder bpf
	}
	clangOverlay := filepath.Join(dir, "clang-overlay.json")
	if err := files.WriteJSON(clangOverlay, map[string]any{"version": 0, "use-external-names": false, "roots": roots}); err != nil {
		return err
	}
	for _, pkg := range slices.Sorted(maps.Keys(packages)) {
		recipes, err := bpfRecipes(pkg)
		if err != nil {
			return err
		}
		out, err := os.MkdirTemp(dir, "objects")
		if err != nil {
			return err
		}
		for _, recipe := range recipes {
			// An edit may well leave something unused.
			args := slices.Concat([]string{"tool", "bpf2go", "-output-dir", out}, recipe, []string{"-Wno-error", "-ivfsoverlay", clangOverlay})
			if err := runGo(ctx, pkg, []string{"GOPACKAGE=" + filepath.Base(pkg)}, args...); err != nil {
				return err
			}
		}
		made, err := os.ReadDir(out)
		if err != nil {
			return err
		}
		for _, file := range made {
			overlay[filepath.Join(pkg, file.Name())] = filepath.Join(out, file.Name())
		}
	}
	return nil
}

// bpfRecipes returns bpf2go's arguments from each of a package's go:generate lines.
func bpfRecipes(pkg string) (recipes [][]string, err error) {
	sources, _ := filepath.Glob(filepath.Join(pkg, "*.go")) // none found is reported below
	for _, source := range sources {
		data, err := os.ReadFile(source)
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(string(data)) {
			if args, found := strings.CutPrefix(line, "//go:generate go tool bpf2go "); found {
				recipes = append(recipes, strings.Fields(args))
			}
		}
	}
	if len(recipes) == 0 {
		return nil, fmt.Errorf("%s has no go:generate line that runs bpf2go", pkg)
	}
	return recipes, nil
}

func runGo(ctx context.Context, dir string, env []string, args ...string) error {
	command := exec.CommandContext(ctx, "go", args...)
	command.Dir, command.Env = dir, append(os.Environ(), env...)
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("go %s %s: %w\n%s", args[0], args[1], err, output)
	}
	return nil
}
