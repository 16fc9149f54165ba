package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reins/reins/internal/base/term"
)

// The values of --output. Text is always the default.
const (
	formatText   = "text"
	FormatJSON   = "json"
	FormatEvents = "events"
)

// OutputFlag adds --output to cmd, offering text and the other formats.
func (a *App) OutputFlag(cmd *cobra.Command, others ...string) {
	choiceFlag(cmd, &a.format, "output", "o", "what standard output holds", append([]string{formatText}, others...)...)
}

func (a *App) withJSON(cmd *cobra.Command) *cobra.Command {
	a.OutputFlag(cmd, FormatJSON)
	return cmd
}

// AsText reports whether the output is for a person.
func (a *App) AsText() bool { return a.format == formatText }

// answer prints value as JSON, or calls text to print it for a person.
func (a *App) answer(value any, text func()) error {
	if a.AsText() {
		text()
		return a.written.err
	}
	return a.PrintJSON(value)
}

// PrintJSON prints value as one line.
func (a *App) PrintJSON(value any) error { return writeJSON(a.stdout, value) }

func writeJSON(screen term.Screen, value any) error {
	encoder := json.NewEncoder(exact{screen})
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// Print prints lines, which may come from anyone.
func (a *App) Print(lines ...string) {
	for _, line := range lines {
		fmt.Fprintln(a.stdout, term.Line(line))
	}
}

// Remark tells a person something beside the output.
func (a *App) Remark(format string, args ...any) {
	fmt.Fprintln(a.stderr, a.stderr.Paint(term.Dim, term.Line(fmt.Sprintf(format, args...))))
}

// PrintPatch prints a patch: exactly, or on a terminal in colour and with nothing that it would act on.
func (a *App) PrintPatch(patch io.Reader) error {
	if !a.stdout.Terminal {
		_, err := io.Copy(a.stdout, patch)
		return err
	}
	styles := map[byte]term.Style{'+': term.Green, '-': term.Red, '@': term.Cyan}
	for lines := bufio.NewReader(patch); ; {
		line, err := lines.ReadString('\n')
		if line == "" && err == io.EOF {
			return nil
		} else if line == "" {
			return err
		}
		style := styles[line[0]]
		if strings.HasPrefix(line, "diff ") {
			style = term.Bold
		}
		fmt.Fprintln(a.stdout, a.stdout.Paint(style, term.Text(strings.TrimSuffix(line, "\n"))))
	}
}

// A checkedWriter keeps its first error, after which it writes nothing.
type checkedWriter struct {
	file *os.File
	err  error
}

func (w *checkedWriter) Write(data []byte) (n int, _ error) {
	if w.err == nil {
		n, w.err = w.file.Write(data)
	}
	return n, w.err
}

// exact writes whole lines as they are, except that a terminal gets no control
// characters. Even JSON can hold some.
type exact struct{ screen term.Screen }

func (w exact) Write(lines []byte) (int, error) {
	if !w.screen.Terminal {
		return w.screen.Write(lines)
	}
	_, err := io.WriteString(w.screen, term.Text(string(lines)))
	return len(lines), err
}

// writeFields prints a row for a program to read: fields between tabs, with "-" for an empty one.
func writeFields(w io.Writer, fields ...string) {
	for i, field := range fields {
		fields[i] = cmp.Or(term.Line(field), "-")
	}
	fmt.Fprintln(w, strings.Join(fields, "\t"))
}

// PrintTable prints rows: lined up under headings for a terminal, and otherwise between tabs.
func (a *App) PrintTable(headings []string, rows [][]string) {
	t := table{headings: headings}
	for _, row := range rows {
		if a.stdout.Terminal {
			t.addTexts(row...)
		} else {
			writeFields(a.stdout, row...)
		}
	}
	if a.stdout.Terminal {
		t.write(a.stdout)
	}
}

// A cell is text in a table. It may come from anyone.
type cell struct {
	text  string
	style term.Style
}

// A table lines up rows under headings, for a terminal.
type table struct {
	// headings that start with ">" are aligned right.
	headings []string
	rows     [][]cell
	// uncut lets it be wider than the screen, since its cells are to be copied.
	uncut bool
}

const (
	columnGap = "  "
	// narrowestColumn is as far as a column is cut to make the table fit.
	narrowestColumn = 12
)

func (t *table) add(row ...cell) { t.rows = append(t.rows, row) }

// addTexts adds a row with no styles, and "-" for an empty cell.
func (t *table) addTexts(texts ...string) {
	row := make([]cell, len(texts))
	for i, text := range texts {
		row[i].text = cmp.Or(text, "-")
	}
	t.add(row...)
}

// write prints the table, cutting its widest columns until it fits the screen.
func (t *table) write(screen term.Screen) {
	var head []cell
	for _, heading := range t.headings {
		head = append(head, cell{strings.TrimPrefix(heading, ">"), term.Dim})
	}
	rows := append([][]cell{head}, t.rows...)
	widths := make([]int, len(head))
	for _, row := range rows {
		for i := range row {
			row[i].text = term.Line(row[i].text)
			widths[i] = max(widths[i], term.Width(row[i].text))
		}
	}
	room, _ := screen.Size()
	room += len(columnGap) // The last column has none.
	for _, width := range widths {
		room -= width + len(columnGap)
	}
	for ; !t.uncut && room < 0 && slices.Max(widths) > narrowestColumn; room++ {
		widths[slices.Index(widths, slices.Max(widths))]--
	}

	var out strings.Builder
	for _, row := range rows {
		var columns []string
		for i, c := range row {
			text := term.Fit(c.text, widths[i])
			padding := strings.Repeat(" ", max(0, widths[i]-term.Width(text)))
			if strings.HasPrefix(t.headings[i], ">") {
				columns = append(columns, padding+screen.Paint(c.style, text))
			} else {
				columns = append(columns, screen.Paint(c.style, text)+padding)
			}
		}
		out.WriteString(strings.TrimRight(strings.Join(columns, columnGap), " ") + "\n")
	}
	fmt.Fprint(screen, out.String())
}
