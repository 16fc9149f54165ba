package runner

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/option"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/base/shell"
	"github.com/reins/reins/internal/base/userfile"
	"github.com/reins/reins/internal/process/sandbox"
)

// checkoutFlows is the folder of a checkout's flows, from its root.
const checkoutFlows = ".reins/flows"

// needingTrust returns the options of a checkout's file that could widen a run
// or run a command. These are all but the ones that narrow what the user's file allows.
func needingTrust(checkout, user Spec) (options []option.Option) {
	for _, o := range option.Table {
		if option.Of(&checkout).Given(o.Key) && !narrows(o, checkout, user) {
			options = append(options, o)
		}
	}
	return options
}

func narrows(o option.Option, checkout, user Spec) bool {
	value := option.Of(&checkout).Field(o.Key)
	limit := option.Of(&user).Field(o.Key)
	if byDefault, err := userfile.ParseYAML("", []byte(o.Default)); err == nil && limit.CanInt() && limit.IsZero() {
		_ = byDefault.Decode(limit.Addr().Interface()) // A default that is no number is no limit.
	}
	switch {
	case !o.Has(option.Narrows) || value.IsZero():
		return false
	case o.Safe != "":
		return option.Of(&checkout).IsSafe(o)
	case o.Key == "only" && checkout.namesInOnly(CheckoutSettings):
		return false
	case o.Has(option.AddsUp) || limit.IsZero():
		return true
	case value.CanInt():
		return value.Int() <= limit.Int()
	case value.CanFloat():
		return value.Float() <= limit.Float()
	}
	return reflect.DeepEqual(value.Interface(), limit.Interface())
}

// digest stands for the values of some options in the file of the checkout at
// root. It covers where their paths lead, and the documents that they name.
func (f *settingsFile) digest(root string, options []option.Option) string {
	var text strings.Builder
	values := option.Of(&f.spec)
	for _, o := range options {
		fmt.Fprintf(&text, "%s %s\n", o.Key, f.yaml.At(o.Key).JSON)
		for _, path := range values.Texts(o.Key) {
			if !o.Has(option.Path|option.File) || !filepath.IsAbs(*path) {
				continue
			}
			target := paths.Resolve(*path)
			if paths.Within(root, target) { // Another worktree of the repository has the same digest.
				target = "." + strings.TrimPrefix(target, root)
			}
			fmt.Fprintf(&text, "%q\n", target)
			if o.Has(option.File) && values.Field(o.Key).Kind() != reflect.Slice {
				fmt.Fprintln(&text, digestOf(userfile.Settings(*path)))
			}
		}
	}
	return digestOf([]byte(text.String()))
}

// checkTrust returns the cause if the file of the checkout at root needs trust and does not have it.
func (r *Runner) checkTrust(root string, checkout, user settingsFile) error {
	options := needingTrust(checkout.spec, user.spec)
	if len(options) == 0 || r.trusts(root, CheckoutSettings, checkout.digest(root, options)) {
		return nil
	}
	slices.SortFunc(options, func(a, b option.Option) int { return checkout.yaml.At(a.Key).Line - checkout.yaml.At(b.Key).Line })
	var keys []string
	for _, o := range options {
		keys = append(keys, fmt.Sprintf("%s (line %d)", o.Key, checkout.yaml.At(o.Key).Line))
	}
	return event.Failf(event.Usage, "%s is not trusted as it is now, and sets %s", checkout.yaml.File, strings.Join(keys, ", ")).
		WithHint("read those keys, and if you agree run " + trustCommand(root) + "; or skip all settings with --no-config")
}

// checkFlowsTrusted returns the cause unless all of the flows of the checkout at root are as they were trusted.
func (r *Runner) checkFlowsTrusted(root string) error {
	_, digest, err := readFlows(root)
	if err != nil || r.Jobs != nil && r.trusts(root, checkoutFlows, digest) {
		return err
	}
	return event.Failf(event.Usage, "the flows in %s are not trusted as they are now", filepath.Join(root, checkoutFlows)).
		WithHint("read them, and if you agree run " + trustCommand(root))
}

func trustCommand(root string) string {
	if here, hereRoot := locate("."); cmp.Or(hereRoot, here) == root {
		return "reins trust"
	}
	return "reins trust " + shell.Word(root)
}

// Trust records that the user trusts the present settings and flows of the checkout
// at root. It returns a line for each key and file that this has allowed.
func (r *Runner) Trust(root string) (allowed []string, err error) {
	user, userErr := readUserSettings()
	checkout, checkoutErr := readCheckoutSettings(root)
	flows, flowsDigest, flowsErr := readFlows(root)
	if err := cmp.Or(userErr, checkoutErr, flowsErr); err != nil {
		return nil, err
	}
	options := needingTrust(checkout.spec, user.spec)
	for _, o := range options {
		allowed = append(allowed, fmt.Sprintf("%s: %s", o.Key, checkout.yaml.At(o.Key).JSON))
	}
	digests := map[string]string{CheckoutSettings: checkout.digest(root, options), checkoutFlows: flowsDigest}
	return slices.Concat(allowed, flows), r.recordTrust(root, digests)
}

// Distrust takes back what [Runner.Trust] has recorded.
func (r *Runner) Distrust(root string) error { return r.recordTrust(root, nil) }

// A trustRecord has the digest of each trusted part of a checkout, by its path from the root.
type trustRecord struct {
	Root    string            `json:"root"`
	Digests map[string]string `json:"digests"`
}

// trustMode is one that git gives to no file, so a checkout cannot bring a record of its own.
const trustMode = 0o400

func digestOf(text []byte) string { return fmt.Sprintf("%x", sha256.Sum256(text)) }

func (r *Runner) trustFile(root string) string {
	return filepath.Join(r.Jobs.Home(), "trust", digestOf([]byte(root)))
}

// recordTrust replaces what is trusted in the checkout at root, a real path.
func (r *Runner) recordTrust(root string, digests map[string]string) error {
	text, _ := json.Marshal(trustRecord{root, digests}) // Strings cannot fail.
	if err := paths.Replace(r.trustFile(root), text); err != nil {
		return err
	}
	return os.Chmod(r.trustFile(root), trustMode)
}

// trusts reports whether a part of the checkout at root was trusted with this
// digest, there or in the main checkout of the same repository.
func (r *Runner) trusts(root, part, digest string) bool {
	recorded := func(root string) bool {
		info, err := os.Stat(r.trustFile(root))
		if err != nil || info.Mode().Perm() != trustMode && paths.Within(root, paths.Resolve(r.Jobs.Home())) {
			return false
		}
		var record trustRecord
		_ = json.Unmarshal(userfile.Settings(r.trustFile(root)), &record) // A damaged record trusts nothing.
		return record.Digests[part] == digest
	}
	if recorded(root) {
		return true
	}
	folders := sandbox.FindRepository(root).Folders
	return len(folders) > 1 && recorded(filepath.Dir(folders[0]))
}

// readFlows returns the files among the flows of the checkout at root, by their
// paths from the root, and one digest of their names and contents. A link is an error.
func readFlows(root string) (files []string, digest string, err error) {
	var sums []byte
	err = fs.WalkDir(os.DirFS(root), checkoutFlows, func(name string, entry fs.DirEntry, err error) error {
		path := filepath.Join(root, name)
		switch {
		case err != nil:
			return err
		case paths.Resolve(path) != path || !entry.IsDir() && !entry.Type().IsRegular():
			return fmt.Errorf("%s is a link or a special file, which could change unseen", path)
		case entry.IsDir():
			return nil
		}
		text, err := userfile.Read(path)
		files = append(files, name)
		sums = fmt.Appendf(sums, "%q %s\n", name, digestOf(text))
		return err
	})
	if err != nil && (len(files) > 0 || !userfile.Absent(err)) {
		return nil, "", event.Failf(event.Usage, "%v", err).WithHint("replace it with a plain file, or name the flow by its path")
	}
	return files, digestOf(sums), nil
}
