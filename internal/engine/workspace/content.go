package workspace

import (
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// maxContent is the size of the largest file whose content is read and kept.
const maxContent = 1 << 30

// A hashFormat is the hash by which a repository names content.
type hashFormat string

const (
	sha1Format   hashFormat = "sha1"
	sha256Format hashFormat = "sha256"
)

// formatOf tells the format from a name, since a nested repository has its own.
func formatOf(id string) hashFormat {
	if sha256Format.valid(id) {
		return sha256Format
	}
	return sha1Format
}

func (f hashFormat) zero() string {
	if f == sha256Format {
		return strings.Repeat("0", 2*sha256.Size)
	}
	return strings.Repeat("0", 2*sha1.Size)
}

func (f hashFormat) valid(id string) bool {
	return len(id) == len(f.zero()) && strings.Trim(id, "0123456789abcdef") == ""
}

// sum copies size bytes from r to w, and returns git's name for them.
func (f hashFormat) sum(w io.Writer, r io.Reader, size int64) (string, error) {
	h := sha1.New()
	if f == sha256Format {
		h = sha256.New()
	}
	fmt.Fprintf(h, "blob %d\x00", size)
	if _, err := io.CopyN(io.MultiWriter(h, w), r, size); err != nil {
		return "", err
	}
	return hex.EncodeToString(h.Sum(nil)), nil
}

// A stamp is what lstat says of a file. No write leaves it the same, short of
// a second one within a tick of the file system's clock.
type stamp struct {
	ctime, mtime, size int64
	inode              uint64
	mode               uint32
}

// retry makes a system call again for as long as a signal interrupts it.
func retry(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func lstatAt(dir int, name string) (stamp, error) {
	var st unix.Stat_t
	err := retry(func() error { return unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW) })
	if err != nil {
		return stamp{}, &fs.PathError{Op: "lstat", Path: name, Err: err}
	}
	return stamp{st.Ctim.Nano(), st.Mtim.Nano(), st.Size, st.Ino, uint32(st.Mode)}, nil //nolint:unconvert // 16 bits on macOS
}

func lstat(path string) (stamp, error) { return lstatAt(unix.AT_FDCWD, path) }

func (s stamp) regular() bool { return s.mode&unix.S_IFMT == unix.S_IFREG }
func (s stamp) link() bool    { return s.mode&unix.S_IFMT == unix.S_IFLNK }
func (s stamp) folder() bool  { return s.mode&unix.S_IFMT == unix.S_IFDIR }

// openContent opens the bytes of a file, or the target of a link.
func openContent(path string, s stamp) (io.ReadCloser, error) {
	if s.link() {
		target, err := os.Readlink(path)
		return io.NopCloser(strings.NewReader(target)), err
	}
	var fd int
	err := retry(func() (err error) {
		fd, err = unix.Open(path, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		return err
	})
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return descriptor(fd), nil
}

// A descriptor is an open file. An [os.File] would cost one more system call for each file of a snapshot.
type descriptor int

func (d descriptor) Close() error { return unix.Close(int(d)) }

func (d descriptor) Read(p []byte) (n int, err error) {
	err = retry(func() (err error) {
		n, err = unix.Read(int(d), p)
		return err
	})
	if n <= 0 {
		return 0, cmp.Or(err, io.EOF)
	}
	return n, nil
}

// readContent hands use the content of a file, and returns use's name for it.
// That is "" when the file is too large, is unreadable, or shrank or vanished meanwhile.
func readContent(path string, s stamp, use func(io.Reader) (string, error)) (id string, err error) {
	if s.size > maxContent {
		return "", nil
	}
	content, err := openContent(path, s)
	if err == nil {
		defer content.Close()
		id, err = use(content)
	}
	if err == nil || errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, io.EOF) {
		return id, nil
	}
	return "", fmt.Errorf("%s: %w", path, err)
}

// sumFile returns git's name for the content of a file, or "" if it cannot be read.
func (f hashFormat) sumFile(path string, s stamp) string {
	id, _ := readContent(path, s, func(r io.Reader) (string, error) { return f.sum(io.Discard, r, s.size) })
	return id
}

// createFile makes a new file, or a link, with exactly the given stat mode.
func createFile(root *os.Root, name string, mode uint32, content io.Reader) error {
	if (stamp{mode: mode}).link() {
		target, err := io.ReadAll(content)
		if err != nil {
			return err
		}
		return root.Symlink(string(target), name)
	}
	f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Chmod(permissions(mode)), f.Close())
}

func permissions(mode uint32) fs.FileMode {
	perm := fs.FileMode(mode).Perm()
	for bit, flag := range map[uint32]fs.FileMode{unix.S_ISUID: fs.ModeSetuid, unix.S_ISGID: fs.ModeSetgid, unix.S_ISVTX: fs.ModeSticky} {
		if mode&bit != 0 {
			perm |= flag
		}
	}
	return perm
}

// fileAt returns the file at a path of the workspace, without its id. That is nil if a folder is there, or a link is on the way.
func fileAt(root, path string) (*file, error) {
	s, err := lstat(filepath.Join(root, path))
	if firstNonFolder(root, filepath.Dir(path)) != "" || errors.Is(err, fs.ErrNotExist) || s.folder() {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &file{stamp: s}, nil
}

// firstNonFolder returns the outermost part of dir that is missing, a file or a link, if any.
func firstNonFolder(root, dir string) string {
	for i, c := range dir + "/" {
		if c == '/' {
			if s, _ := lstat(filepath.Join(root, dir[:i])); !s.folder() {
				return dir[:i]
			}
		}
	}
	return ""
}

// placeOf returns the first name on the way to a file that is no folder, or else the file's own path.
func placeOf(root, path string) string { return cmp.Or(firstNonFolder(root, path), path) }

// entriesAt yields path, if anything is there, and all that is in it, each with whether it is a folder. It follows no link.
func entriesAt(root, path string) iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		_ = filepath.WalkDir(filepath.Join(root, path), func(full string, entry fs.DirEntry, err error) error {
			if err == nil && !yield(full[len(root)+1:], entry.IsDir()) {
				return fs.SkipAll
			}
			return nil // What cannot be read is passed over.
		})
	}
}
