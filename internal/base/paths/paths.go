// Package paths resolves the names of files, and replaces and removes files.
package paths

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// Exists reports whether anything has that name, even a link that leads nowhere.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Real returns the absolute path, without links, of a file that must exist.
func Real(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// Resolve follows the links in as much of path as exists.
func Resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	path = filepath.Clean(path)
	if path == filepath.Dir(path) {
		return path
	}
	return filepath.Join(Resolve(filepath.Dir(path)), filepath.Base(path))
}

// From returns a clean path that leads where path does when it is read in folder.
func From(folder, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(folder, path)
}

// NamesIn returns the names in a folder, in no order, or none if it cannot be read.
func NamesIn(folder string) []string {
	dir, err := os.OpenFile(folder, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	return names
}

// ReadStart returns the first bytes of a regular file, up to limit. A pipe or a device in its place is an error, and does not block.
func ReadStart(path string, limit int64) ([]byte, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, cmp.Or(err, errors.New("it is not a regular file"))
	}
	data := make([]byte, min(info.Size(), limit))
	n, err := io.ReadFull(f, data)
	return data[:n], err
}

// TempDir is like [os.MkdirTemp], but its result holds for a process in another
// folder even if TMPDIR is relative.
func TempDir(parent, pattern string) (string, error) {
	dir, err := os.MkdirTemp(parent, pattern)
	if err != nil {
		return "", err
	}
	return filepath.Abs(dir)
}

// Within reports whether path is dir or lies under it. Both must be clean.
func Within(dir, path string) bool {
	rest, found := strings.CutPrefix(path, dir)
	return found && dir != "" && (rest == "" || rest[0] == '/' || dir == "/")
}

// ExpandHome puts home in place of the ~ of a path that is ~ or begins with ~/.
func ExpandHome(path, home string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return filepath.Join(home, path[1:])
	}
	return path
}

// LookPath returns the absolute path of a program, given a value of PATH. It
// skips relative entries, through which a checkout could supply the program.
func LookPath(file, searchPath string) (string, error) {
	if strings.Contains(file, "/") {
		if err := checkExecutable(file); err != nil {
			return "", err
		}
		return filepath.Abs(file)
	}
	for _, dir := range filepath.SplitList(searchPath) {
		if path := filepath.Join(dir, file); filepath.IsAbs(dir) && checkExecutable(path) == nil {
			return path, nil
		}
	}
	return "", errors.New("it is not on PATH")
}

func checkExecutable(path string) error {
	const execute = 1 // X_OK
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return syscall.EISDIR
	}
	return syscall.Access(path, execute)
}

// FromRoot returns the folders from the root of dir's git repository down to dir,
// which must be absolute. Outside a repository it returns dir alone.
func FromRoot(dir string) []string {
	folders := []string{dir}
	for !Exists(filepath.Join(folders[0], ".git")) {
		parent := filepath.Dir(folders[0])
		if parent == folders[0] {
			return []string{dir}
		}
		folders = append([]string{parent}, folders...)
	}
	return folders
}
