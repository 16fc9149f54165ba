package wire

import (
	"path"
	"strings"

	"github.com/reins/reins/internal/parse/jsonv"
)

// script is unwrapShell for a string of the frame. Quoting may split a secret
// that the script has whole, so that the search of the line missed it.
func (b *builder) script(v jsonv.Value) string {
	command := v.Str()
	script := unwrapShell(command)
	requoted := script != command && command[len(command)-1-len(script):len(command)-1] != script
	if requoted && b.masker.String(script) != script {
		start, _ := v.Span()
		b.disguised = append(b.disguised, start)
		b.secretInLine = true
		b.secretSeen = true
	}
	return script
}

// unwrapShell returns the script of a command such as `/bin/sh -lc 'make test'`,
// and any other command as it is.
func unwrapShell(command string) string {
	shell, rest, _ := strings.Cut(command, " ")
	flag, word, _ := strings.Cut(rest, " ")
	switch path.Base(shell) {
	case "sh", "bash", "zsh", "dash":
		if script, ok := unquoteWord(word); ok && (flag == "-lc" || flag == "-c") {
			return script
		}
	}
	return command
}

// unquoteWord removes the quoting from exactly one shell word, and expands nothing.
func unquoteWord(word string) (string, bool) {
	if len(word) > 1 && word[0] == '\'' && strings.IndexByte(word[1:], '\'') == len(word)-2 { // As most are.
		return word[1 : len(word)-1], true
	}
	text := make([]byte, 0, len(word))
	var quote byte
	for i := 0; i < len(word); i++ {
		switch c := word[i]; {
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '\'' || c == '"'):
			quote = c
		case quote == 0 && c == ' ':
			return "", false
		case c == '\\' && i+1 < len(word) && (quote == 0 || quote == '"' && strings.IndexByte("\"\\$`", word[i+1]) >= 0):
			i++
			text = append(text, word[i])
		default:
			text = append(text, c)
		}
	}
	return string(text), quote == 0 && word != ""
}
