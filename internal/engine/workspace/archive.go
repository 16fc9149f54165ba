package workspace

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
)

func (r *record) save(store string, v *blobStore) error {
	return paths.ReplaceWith(filepath.Join(store, archiveName), func(out io.Writer) error {
		z := zip.NewWriter(out)
		buffer := make([]byte, 32<<10)
		add := func(name string, content io.Reader) error {
			w, err := z.CreateHeader(&zip.FileHeader{Name: name})
			if err == nil {
				_, err = io.CopyBuffer(w, content, buffer)
			}
			return err
		}
		text, err := json.Marshal(r)
		err = cmp.Or(err, v.flush(), add(recordName, bytes.NewReader(text)))
		written := map[string]bool{"": true}
		for _, s := range r.states() {
			if err == nil && !written[s.ID] {
				err = add(s.ID, v.get(s.ID))
			}
			written[s.ID] = true
		}
		return cmp.Or(err, z.Close())
	})
}

// An archive is a stored record with its content.
type archive struct {
	record
	*zip.Reader
	file    *os.File
	entries map[string]*zip.File // by name, once content needs them
}

func openArchive(store string) (*archive, error) {
	f, err := os.Open(filepath.Join(store, archiveName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, event.Failf(event.Usage, "no changes were recorded for this run").
			WithHint("changes are recorded for a run in a git repository; look at git status instead")
	} else if err != nil {
		return nil, fmt.Errorf("open the changes in %s: %w", store, err)
	}
	a := &archive{file: f}
	var text []byte
	size, err := f.Seek(0, io.SeekEnd)
	if err == nil {
		a.Reader, err = zip.NewReader(f, size)
	}
	if err == nil {
		text, err = fs.ReadFile(a.Reader, recordName)
	}
	err = cmp.Or(err, json.Unmarshal(text, &a.record))
	if err == nil && a.Version <= recordVersion {
		return a, nil
	}
	f.Close()
	if a.Version > recordVersion {
		return nil, tooNew(store, a.Version)
	}
	return nil, fmt.Errorf("read the changes in %s: %w", store, err)
}

func (a *archive) Close() error { return a.file.Close() }

// content returns stored content for reading in any order, which it allows by
// not being compressed. Content that is missing or damaged reads as empty.
func (a *archive) content(id string) *io.SectionReader {
	if a.entries == nil {
		a.entries = map[string]*zip.File{}
		for _, f := range a.File {
			a.entries[f.Name] = f
		}
	}
	if f := a.entries[id]; f != nil {
		if start, err := f.DataOffset(); err == nil {
			return io.NewSectionReader(a.file, start, int64(f.UncompressedSize64))
		}
	}
	return io.NewSectionReader(a.file, 0, 0)
}

// readRecord returns a store's record, which is empty with an error.
func readRecord(store string) (*record, error) {
	a, err := openArchive(store)
	if err != nil {
		return &record{}, err
	}
	return &a.record, a.Close()
}

// StoredRoot returns the root of the repository that a store is about.
func StoredRoot(store string) (root string, err error) {
	err = withStart(store, func(t *Tracker, _ time.Time) error {
		root = t.root
		return nil
	})
	if !errors.Is(err, fs.ErrNotExist) {
		return root, err
	}
	rec, err := readRecord(store)
	return string(rec.Root), err
}

func tooNew(store string, version int) error {
	return event.Failf(event.Usage, "the changes in %s were stored by a newer reins (format %d)", store, version).WithHint("upgrade reins")
}
