package reports

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/throughline/throughline/internal/files"
)

// These are within the scenarios folder. No group of scenarios has such a name.
const (
	// previousName keeps the report that a run replaces, until that run is complete.
	previousName = "_previous"
	// unfinishedName has the logs of the scenarios that are under way.
	unfinishedName = "_unfinished"
	// reserveName takes up the room that a report needs, so that one can still be written when the disk is full.
	reserveName = ".reserve"
	// A run shares the lock on useName among its processes, and each has that on writeName to itself while it writes.
	useName, writeName = ".in-use", ".writing"
)

// ErrInUse means that another run is writing into a folder.
var ErrInUse = errors.New("another run is writing its report there")

// Folder is a report's folder while a run has it. Its report.json is true at every moment: it has
// each result that has been added, and is partial until the run finishes. It is safe for concurrent use.
type Folder struct {
	dir string
	use *os.File
	// untouched has the files of the report that Begin found.
	untouched map[string][]byte
}

// OpenFolder is [CheckDir], and also keeps other runs out until Close.
func OpenFolder(dir string) (*Folder, error) {
	f, err := JoinFolder(dir)
	if err != nil {
		return nil, err
	}
	if err := files.Lock(f.use, files.Exclusive, false); err != nil {
		f.Close()
		return nil, fmt.Errorf("cannot use the folder %s: %w; wait for it, or choose another folder", dir, ErrInUse)
	}
	return f, files.Lock(f.use, files.Shared, true)
}

// JoinFolder opens a folder for one more process of the run that has it.
func JoinFolder(dir string) (_ *Folder, err error) {
	f := &Folder{dir: dir}
	if err := CheckDir(dir); err != nil {
		return nil, err
	}
	if f.use, err = files.OpenLock(f.own(useName)); err != nil {
		return nil, err
	}
	return f, files.Lock(f.use, files.Shared, true)
}

// Close lets other runs have the folder.
func (f *Folder) Close() { _ = f.use.Close() }

func (f *Folder) own(name string) string { return filepath.Join(f.dir, scenariosName, name) }

// UnfinishedDir is for the logs of a scenario that is under way. They stay until the next run if it never ends.
func (f *Folder) UnfinishedDir(scenario string) string {
	return filepath.Join(f.own(unfinishedName), filepath.FromSlash(scenario))
}

// Overwrites reports whether a run in the folder could replace the report at the path.
func (f *Folder) Overwrites(path string) bool { return Replaces(f.dir, path) }

// Replaces reports whether writing a report into dir could replace the one at the path.
func Replaces(dir, path string) bool {
	theirs, err := os.Stat(reportFile(path))
	return err == nil && slices.ContainsFunc([]string{dir, filepath.Join(dir, scenariosName, previousName)}, func(dir string) bool {
		ours, err := os.Stat(filepath.Join(dir, reportName))
		return err == nil && os.SameFile(ours, theirs)
	})
}

// Report returns the one that is in the folder, or nil.
func (f *Folder) Report() (*Report, error) { return previousReport(f.dir) }

// change runs on the present report, which may be nil, while no other writer does. If the disk is full, it frees the reserve and runs again.
func (f *Folder) change(do func(present *Report) error) error {
	lock, err := files.OpenLock(f.own(writeName))
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	if err := files.Lock(lock, files.Exclusive, true); err != nil {
		return err
	}
	try := func() error {
		present, err := f.Report()
		if err != nil {
			return err
		}
		return do(present)
	}
	if err := try(); !DiskFull(err) || os.Remove(f.own(reserveName)) != nil {
		return err
	}
	return try()
}

// DiskFull reports whether the error is for want of room.
func DiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// Begin takes the run's report as it is before any scenario runs, which has results only if the run resumes the
// folder's. Any other report with results stays, marked as superseded, until the new run has something to show.
func (f *Folder) Begin(start, baseline *Report) error {
	return f.change(func(present *Report) (err error) {
		const leastReserve, reservePerScenario, mostReserve = 128 << 10, 4 << 10, 16 << 20
		if err := os.RemoveAll(f.own(unfinishedName)); err != nil {
			return err
		}
		if present == nil || present.Run == nil || len(start.Results) > 0 || !slices.ContainsFunc(present.Results, Result.ran) {
			err = start.Write(f.dir, baseline)
		} else {
			f.untouched = map[string][]byte{}
			for _, name := range reportFiles {
				f.untouched[name], _ = os.ReadFile(filepath.Join(f.dir, name)) // one may have been deleted
			}
			present.Run.Partial, present.Run.Superseded = true, true
			err = present.Write(f.dir, baseline)
		}
		// Where there is no room for it, there will be none for evidence either, and the run will say so.
		_ = files.Write(f.own(reserveName), make([]byte, min(leastReserve+reservePerScenario*len(start.Run.Unfinished), mostReserve)))
		return err
	})
}

// Claim comes before a scenario's files are saved. It moves a superseded report aside, with its files, and puts start in its place.
func (f *Folder) Claim(start, baseline *Report) error {
	return f.change(func(present *Report) error {
		if present == nil || present.Run == nil || !present.Run.Superseded {
			return nil
		}
		if err := f.moveAside(present, baseline); err != nil {
			return fmt.Errorf("keep the previous report: %w", err)
		}
		return start.Write(f.dir, baseline)
	})
}

// moveAside does not give up a complete report for a partial one.
func (f *Folder) moveAside(old, baseline *Report) error {
	aside := f.own(previousName)
	old.Run.Superseded, old.Run.Partial = false, len(old.Run.Unfinished) > 0 || len(missingShards(old.Parts)) > 0
	if _, err := os.Stat(aside); err == nil && old.Run.Partial {
		return nil
	}
	if err := os.RemoveAll(aside); err != nil {
		return err
	}
	for name := range old.fileSet() {
		if !confined(f.dir, name) || !strings.HasPrefix(name, scenariosName+"/") {
			continue
		}
		if err := files.Move(filepath.Join(f.dir, name), filepath.Join(aside, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return old.Write(aside, baseline)
}

// Add puts a result, whose files have been saved, into the report.
func (f *Folder) Add(result Result, baseline *Report) error {
	return f.change(func(present *Report) error {
		if present == nil || present.Run == nil {
			return fmt.Errorf("%s has lost its report", f.dir)
		}
		present.Results = append(slices.DeleteFunc(present.Results, func(r Result) bool { return r.identity() == result.identity() }), result)
		present.Run.Unfinished = slices.DeleteFunc(present.Run.Unfinished, func(name string) bool { return name == result.Scenario })
		return present.write(f.dir, baseline, false)
	})
}

// Finish writes the run's last report. A run that was stopped before it had tried any scenario leaves the folder's report as it found it.
func (f *Folder) Finish(last, baseline *Report) error {
	_ = os.Remove(f.own(reserveName)) // it may have been used
	return f.change(func(present *Report) (err error) {
		superseded := present != nil && present.Run != nil && present.Run.Superseded
		if superseded && last.partial() && !slices.ContainsFunc(last.Results, Result.ran) {
			for _, name := range reportFiles {
				if len(f.untouched[name]) > 0 {
					err = errors.Join(err, files.Write(filepath.Join(f.dir, name), f.untouched[name]))
				}
			}
			return err
		}
		if err := last.Write(f.dir, baseline); err != nil || last.partial() {
			return err
		}
		return errors.Join(os.RemoveAll(f.own(previousName)), os.RemoveAll(f.own(unfinishedName)))
	})
}
