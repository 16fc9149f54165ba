package paths

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// Replace writes a file that only its owner can read, so that a reader sees
// either the old file or all of the new one. It makes the folder if need be.
func Replace(path string, data []byte) error {
	return ReplaceWith(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// ReplaceWith is [Replace] for content that write produces.
func ReplaceWith(path string, write func(io.Writer) error) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(dir, ".new")
	if err != nil {
		return err
	}
	err = errors.Join(write(draft), draft.Close())
	if err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		_ = os.Remove(draft.Name()) // The first error is the one to report.
	}
	return err
}

// CopyFile makes the new file to, which only its owner can read, with the content and the modification time of from.
func CopyFile(from, to string) error {
	return transfer(from, to, func(in, out *os.File) error {
		_, err := io.Copy(out, in)
		return err
	})
}

// transfer calls fill with the file from and the new file to, and gives that the same modification time.
func transfer(from, to string, fill func(in, out *os.File) error) error {
	in, err := os.OpenFile(from, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(fill(in, out), out.Close()); err != nil {
		return errors.Join(err, os.Remove(to))
	}
	return os.Chtimes(to, time.Time{}, info.ModTime())
}

// RemoveAll is like [os.RemoveAll], but also removes read-only folders, which
// caches such as Go's have.
func RemoveAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	// What stays in the way is reported below.
	_ = filepath.WalkDir(path, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}

// LockFolder waits until it has the lock on a folder. Closing the file lets go of it.
func LockFolder(ctx context.Context, path string) (*os.File, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	// A file system without locks fails in another way, and is not waited for.
	for errors.Is(syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		if ctx.Err() != nil {
			return nil, errors.Join(ctx.Err(), f.Close())
		}
		time.Sleep(20 * time.Millisecond)
	}
	return f, nil
}
