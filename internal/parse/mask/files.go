package mask

import (
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/reins/reins/internal/base/environ"
	"github.com/reins/reins/internal/base/paths"
)

// The usual files of credentials, in a project and in the home folder.
var (
	projectFiles = []string{
		".env", ".env.local", ".env.development", ".env.development.local", ".env.test", ".env.test.local",
		".env.staging", ".env.staging.local", ".env.production", ".env.production.local", ".envrc", ".dev.vars", ".npmrc",
	}
	homeFiles = []string{".aws/credentials", ".npmrc", ".pypirc", ".git-credentials"}
)

// maxFile is how much of such a file is read.
const maxFile = 64 << 10

// ForRun returns the secrets of a run in dir: those of [FromEnv], and those in the
// usual files of its home, of dir, and of the folders above dir in its repository.
func ForRun(env []string, dir string) []string {
	var files []string
	dir, _ = filepath.Abs(dir) // Without a working folder there are no such files.
	for _, folder := range slices.Backward(paths.FromRoot(dir)) {
		for _, name := range projectFiles {
			files = append(files, filepath.Join(folder, name))
		}
	}
	if home := environ.Get(env, "HOME"); home != "" {
		for _, name := range homeFiles {
			files = append(files, filepath.Join(home, name))
		}
	}
	var entries []string
	for _, file := range files {
		text, _ := paths.ReadStart(file, maxFile) // Most are missing.
		entries = append(entries, settingsIn(string(text))...)
	}
	inFiles := FromEnv(entries)
	for _, file := range StartupFiles(env) {
		inFiles = append(inFiles, file.secrets...)
	}
	// Such files are full of stand-ins like "changeme", which are words of the code too.
	return append(FromEnv(env), slices.DeleteFunc(inFiles, isPlainWord)...)
}

// settingsIn returns as NAME=value the settings of a dotenv or INI file, and its lines that are URLs.
func settingsIn(text string) (entries []string) {
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(line, "=")
		if strings.Contains(name, "://") {
			name, value = "URL", line
		}
		value = strings.TrimSpace(value)
		if strings.HasPrefix(value, `"`) || strings.HasPrefix(value, "'") {
			value, _, _ = strings.Cut(value[1:], value[:1])
		} else {
			value, _, _ = strings.Cut(value, " #")
		}
		if !strings.HasPrefix(value, "$") { // That only names another variable.
			entries = append(entries, name+"="+value)
		}
	}
	return entries
}

// isPlainWord reports whether s lacks the mix of letters and digits, or of cases, that a generated secret has.
func isPlainWord(s string) bool {
	kinds := 0
	for _, kind := range []func(rune) bool{unicode.IsLower, unicode.IsUpper, unicode.IsDigit} {
		if strings.ContainsFunc(s, kind) {
			kinds++
		}
	}
	return kinds < 2
}
