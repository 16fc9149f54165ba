package workspace

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/parse/mask"
)

// MarkSecrets has [Tracker.Changes] note where the changed files hold these
// values, so that a masked patch hides them even in a process that does not know them.
func (t *Tracker) MarkSecrets(values []string) { t.secrets = values }

// A secretPlace says where in stored content a secret is.
type secretPlace struct {
	ID    string `json:"id"`
	Start int64  `json:"start"`
	Size  int64  `json:"size"`
}

// findSecrets returns one place for each secret that the text files of the changes hold.
func (r *record) findSecrets(values []string, open func(id string) *io.SectionReader) ([]secretPlace, error) {
	// A large file is searched piece by piece. The overlap is longer than any secret.
	const piece, overlap = 1 << 20, 32 << 10
	masker := sync.OnceValue(func() *mask.Masker { return mask.New(values) })
	var buffer []byte
	places, seen := []secretPlace{}, map[string]bool{}
	for _, s := range (&record{Edits: r.listed()}).states() {
		for start := int64(0); !s.lost() && start < s.Size; start += piece {
			size := int(min(piece+overlap, s.Size-start))
			buffer = slices.Grow(buffer[:0], size)[:size]
			if _, err := open(s.ID).ReadAt(buffer, start); err != nil {
				return nil, err
			}
			if start == 0 && isBinary(buffer) {
				break
			}
			for _, span := range masker().Find(buffer, nil) {
				if text := string(buffer[span.Start:span.End]); !seen[text] {
					seen[text] = true
					places = append(places, secretPlace{s.ID, start + int64(span.Start), int64(len(text))})
				}
			}
		}
	}
	return places, nil
}

// isBinary judges the start of a file as git does.
func isBinary(start []byte) bool { return bytes.IndexByte(start[:min(len(start), 8000)], 0) >= 0 }

// masker returns one for the lines of a patch. It knows the given values, and
// every line of the secrets that were found in the whole files.
func (a *archive) masker(values []string) (*mask.Masker, error) {
	places := a.Secrets
	if a.Version == 1 { // It has no places.
		var err error
		if places, err = a.findSecrets(values, a.content); err != nil {
			return nil, err
		}
	}
	secrets, err := a.secretsAt(places)
	lines := map[string]bool{}
	for line := range strings.Lines(strings.Join(secrets, "\n")) {
		lines[strings.TrimSpace(line)] = true
	}
	return mask.New(slices.AppendSeq(slices.Clone(values), maps.Keys(lines))), err
}

func (a *archive) secretsAt(places []secretPlace) (secrets []string, err error) {
	for _, place := range places {
		secret, err := io.ReadAll(io.NewSectionReader(a.content(place.ID), place.Start, place.Size))
		if err != nil {
			return nil, err
		}
		secrets = append(secrets, string(secret))
	}
	return secrets, nil
}

// StoredChanges returns the files that a store's run changed, with the secrets in their names masked.
func StoredChanges(store string, secrets []string) ([]event.Change, error) {
	a, err := openArchive(store)
	if err != nil {
		return nil, err
	}
	defer a.Close()
	masker, err := a.masker(secrets)
	if err != nil {
		return nil, err
	}
	changes := a.changes()
	for i := range changes {
		changes[i].Path = masker.String(changes[i].Path)
	}
	return changes, nil
}

// StoredSecrets returns the secrets that a run saw in the files that it changed.
func StoredSecrets(store string) []string {
	a, err := openArchive(store)
	if err != nil {
		return nil // It changed no file.
	}
	defer a.Close()
	secrets, _ := a.secretsAt(a.Secrets) // What cannot be read cannot be looked for.
	return secrets
}

// maskPatch copies a patch without its secrets, and without the encoded content of binary files.
func maskPatch(w io.Writer, patch io.Reader, masker *mask.Masker) error {
	in, out := bufio.NewReader(patch), bufio.NewWriter(w)
	for binary := false; ; {
		line, err := in.ReadString('\n')
		binary = binary && !strings.HasPrefix(line, "diff --git ")
		if !binary {
			if _, err := out.WriteString(masker.String(line)); err != nil {
				return err
			}
		}
		binary = binary || line == "GIT binary patch\n"
		if errors.Is(err, io.EOF) {
			return out.Flush()
		} else if err != nil {
			return errors.Join(out.Flush(), err)
		}
	}
}
