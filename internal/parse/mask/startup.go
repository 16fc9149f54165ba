package mask

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/reins/reins/internal/base/environ"
	"github.com/reins/reins/internal/base/paths"
)

// startupFiles are what shells read as they start. An earlier one may set a variable that leads to a later one.
const startupFiles = `.profile .bash_profile .bash_login .bashrc .bash_aliases .bash_logout .kshrc $BASH_ENV $ENV
	.{zshenv,zprofile,zshrc,zlogin,zlogout} $ZDOTDIR/.{zshenv,zprofile,zshrc,zlogin,zlogout} ${ZSH_CUSTOM:-.oh-my-zsh/custom}/*.zsh
	${XDG_CONFIG_HOME:-.config}/fish/{config.fish,conf.d/*.fish,fish_variables}`

const (
	// standIn goes before a secret's name, and its value is left out. So the script stays valid, and the variable stays as it was.
	standIn = "_withheld_"
	// maxScript limits a shell's own files. One that they source has the limit maxFile: a larger one is a program, such as nvm.
	maxScript = 4 << 20
	// maxPath limits the values that are remembered, since they may lead to a file.
	maxPath = 4096
)

// A StartupFile is a file in the home folder that a shell reads as it starts, and that assigns secrets.
type StartupFile struct {
	Path string
	// Filtered is its text without those assignments.
	Filtered []byte
	// secrets has the values that are written out in it.
	secrets []string
}

// StartupFiles returns those that the user of env has, with the files in the home that they source.
func StartupFiles(env []string) []StartupFile {
	s := &startup{env: env, home: filepath.Clean(environ.Get(env, "HOME")), variables: map[string]string{}}
	if !filepath.IsAbs(s.home) {
		return nil
	}
	for pattern := range strings.FieldsSeq(startupFiles) {
		s.source(pattern, maxScript)
	}
	return s.found
}

// A startup follows a shell through its files, without running them.
type startup struct {
	env  []string
	home string
	// variables has what the files have assigned so far.
	variables map[string]string
	seen      []string
	found     []StartupFile
}

// expand puts in the home folder and the variables that are known.
func (s *startup) expand(text string) string {
	return os.Expand(paths.ExpandHome(text, s.home), func(reference string) string {
		name, fallback, _ := strings.Cut(reference, ":-")
		return cmp.Or(s.variables[name], environ.Get(s.env, name), s.expand(fallback), "${"+name+"}")
	})
}

// source reads the files in the home that fit a pattern, and are smaller than limit.
func (s *startup) source(pattern string, limit int) {
	// The home's own name is no pattern, whatever characters it has.
	pattern = strings.ReplaceAll(s.expand(pattern), s.home+"/", "")
	for _, choice := range withoutBraces(pattern) {
		if filepath.IsAbs(choice) || strings.Contains(choice, "$") {
			continue
		}
		names, _ := fs.Glob(os.DirFS(s.home), filepath.Clean(choice)) // A shell finds nothing for a bad pattern either.
		for _, name := range names {
			s.read(filepath.Join(s.home, name), limit)
		}
	}
}

func (s *startup) read(path string, limit int) {
	if slices.Contains(s.seen, path) {
		return
	}
	text, err := paths.ReadStart(path, int64(limit))
	if err != nil || len(text) == limit {
		return
	}
	s.seen = append(s.seen, path)
	file := &script{startup: s, text: string(text), isFish: strings.HasSuffix(path, ".fish")}
	eachCommand(file.text, 0, true, file.command)
	if filtered, secrets := file.withoutSecrets(); filtered != nil {
		s.found = append(s.found, StartupFile{path, filtered, secrets})
	}
}

// A script is one start-up file that is being read.
type script struct {
	*startup
	text     string
	isFish   bool
	exported []string
	suspects []assignment
}

// An assignment gives a variable a value that would count as a secret in the environment.
type assignment struct {
	name string
	// start and end enclose its name and value.
	start, end int
	// noValue is what follows a name to assign it nothing.
	noValue string
	// written has its secrets that the shell need not compute.
	written []string
}

// command notes what one command assigns, exports and sources.
func (s *script) command(words []shellWord, live bool) {
	for len(words) > 0 && slices.Contains([]string{"if", "then", "else", "do", "{", "and", "or", "builtin"}, words[0].text) {
		words = words[1:]
	}
	if len(words) == 0 {
		return
	}
	program, arguments, exports := words[0].text, words[1:], words[0].text == "export" || words[0].text == "setenv"
	for len(arguments) > 0 && strings.HasPrefix(arguments[0].text, "-") {
		exports = exports || strings.Contains(arguments[0].text, "x") && slices.Contains([]string{"declare", "typeset", "set", "SETUVAR"}, program)
		arguments = arguments[1:]
	}
	if exports {
		for _, w := range arguments {
			s.exported = append(s.exported, w.text[:strings.IndexAny(w.text+"=", "=:")])
		}
	}
	switch {
	case s.isFish && (program == "set" || program == "setenv") && len(arguments) > 1:
		name, _ := unquote(arguments[0].text)
		end := arguments[len(arguments)-1].end()
		s.assign(assignment{name: name, start: arguments[0].start, end: end, noValue: " ''"}, s.text[arguments[1].start:end], live)
		return
	case program == "SETUVAR" && len(arguments) == 1: // That is how fish saves `set -U`.
		name, escaped, _ := strings.Cut(arguments[0].text, ":")
		value, _ := strconv.Unquote(`"` + escaped + `"`)
		s.assign(assignment{name: name, start: arguments[0].start, end: arguments[0].end(), noValue: ":"}, "'"+cmp.Or(value, escaped)+"'", live)
		return
	case !live || len(arguments) == 0:
	case program == "for" && len(arguments) > 2:
		var choices []string
		for _, w := range arguments[2:] {
			choice, _ := unquote(w.text)
			choices = append(choices, s.expand(choice))
		}
		s.remember(arguments[0].text, "{"+strings.Join(choices, ",")+"}")
	case program == "." || program == `\.` || strings.Contains(program, "source") && assignedName(program) == "": // Or a function such as source_if_exists.
		file, _ := unquote(arguments[0].text)
		s.source(file, maxFile)
	}
	for _, w := range words {
		s.word(w, live)
	}
}

// word notes the assignment that a word is, or those that it quotes, as an alias may.
func (s *script) word(w shellWord, live bool) {
	value := w.text
	if name := assignedName(w.text); name != "" {
		value = w.text[len(name)+1:]
		if s.assign(assignment{name: name, start: w.start, end: w.end(), noValue: "="}, value, live) {
			return
		}
	}
	if strings.Contains(value, "=") && (value[0] == '"' || value[0] == '\'') && partEnd(value, 0) == len(value) {
		eachCommand(s.text[:w.end()-1], w.end()-len(value)+1, false, s.command)
	}
}

// assign notes an assignment of a value as it is written, and reports whether it may be a secret.
func (s *script) assign(a assignment, quoted string, live bool) bool {
	value, computed := unquote(quoted)
	expanded := paths.ExpandHome(value, s.home)
	if computed {
		expanded = s.expand(value)
	}
	if live {
		s.remember(a.name, expanded)
	}
	if len(FromEnv([]string{a.name + "=" + expanded})) == 0 {
		return false
	}
	a.written = slices.DeleteFunc(FromEnv([]string{a.name + "=" + value}), func(secret string) bool { return computed && strings.ContainsAny(secret, "$`(") })
	s.suspects = append(s.suspects, a)
	return true
}

func (s *startup) remember(name, value string) {
	if len(value) <= maxPath {
		s.variables[name] = value
	}
}

// withoutSecrets returns the text without its secret assignments, or nil if it has none, and their values.
func (s *script) withoutSecrets() (filtered []byte, secrets []string) {
	slices.SortFunc(s.suspects, func(a, b assignment) int { return a.start - b.start })
	from := 0
	for _, a := range s.suspects {
		// Functions have working variables such as key=$(...) or token=operator, which they need.
		isSecret := func(value string) bool { return a.name == strings.ToUpper(a.name) || !isPlainWord(value) }
		if a.start >= from && (slices.Contains(s.exported, a.name) || slices.ContainsFunc(a.written, isSecret)) {
			filtered = append(filtered, s.text[from:a.start]+standIn+a.name+a.noValue...)
			secrets = append(secrets, a.written...)
			from = a.end
		}
	}
	if filtered == nil {
		return nil, nil
	}
	return append(filtered, s.text[from:]...), secrets
}
