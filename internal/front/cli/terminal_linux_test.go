package cli_test

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// onTerminal runs a script on a terminal. Once that has shown the text awaited, it makes the file $FAKE/open.
// It returns what is on the screen at the end.
func (c *checkout) onTerminal(script, awaited string) string {
	control, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		c.Skip("there are no terminals here:", err)
	}
	defer control.Close()
	c.must(unix.IoctlSetPointerInt(int(control.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(control.Fd()), unix.TIOCGPTN)
	c.must(err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	c.must(err)
	cmd := c.command(script)
	cmd.Stdout, cmd.Stderr = terminal, terminal
	c.must(cmd.Start())
	terminal.Close()

	var output strings.Builder
	for !strings.Contains(screenAfter(output.String()), awaited) {
		if _, err := io.CopyN(&output, control, 1); err != nil {
			c.Fatalf("%q was never shown in:\n%s", awaited, screenAfter(output.String()))
		}
	}
	c.sh("touch $FAKE/open")
	_, _ = io.Copy(&output, control) // It ends with an error once the terminal is closed.
	c.must(cmd.Wait())
	return screenAfter(output.String())
}

var escapeOrCharacter = regexp.MustCompile(`(?s)\x1b\[[\d;]*[AJKm]|.`)

// screenAfter returns what a terminal shows after output.
func screenAfter(output string) string {
	lines := make([][]string, 1)
	row, column := 0, 0
	for _, item := range escapeOrCharacter.FindAllString(output, -1) {
		switch {
		case item == "\r":
			column = 0
		case item == "\n":
			row++
			lines = append(lines, nil)[:max(len(lines), row+1)]
		case item == "\x1b[A":
			row--
		case item == "\x1b[J":
			lines = lines[:row+1]
			fallthrough
		case item == "\x1b[K":
			lines[row] = lines[row][:column]
		case !strings.HasPrefix(item, "\x1b"):
			lines[row] = append(lines[row], "")[:max(len(lines[row]), column+1)]
			lines[row][column] = item
			column++
		}
	}
	screen := ""
	for _, line := range lines {
		screen += strings.Join(line, "") + "\n"
	}
	return screen
}

func TestLiveLinesLeaveNoTraceOnATerminal(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ script, live, end string }{
		"run": {`"$SELF" run --agent claude "$PROMPT"`, "running Bash · ", `\A· job .*\n· session started\n▸ \$ working\ndone\n✓ succeeded in .*\n\n\z`},
		"batch": {
			`printf '{"name": "%s", "prompt": "%s"}\n' quick 'result ok' slow "$PROMPT" | "$SELF" batch - --agent claude --jobs 1`, "─ 1/2",
			`\Abatch .* to go\n✓ quick .* ok\n✓ slow .* done\nREPOSITORY .*\n.* quick\n.* slow\nbatch .*: 2 succeeded, .*\n\n\z`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCheckout(t)
			c.env = append(c.env, "PROMPT="+untilOpen+"result done")
			if screen := c.onTerminal(test.script, test.live); !regexp.MustCompile(test.end).MatchString(screen) {
				t.Errorf("the screen ends as:\n%s", screen)
			}
		})
	}
}
