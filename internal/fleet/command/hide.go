package command

import (
	"cmp"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// settingsVariable names the descriptor on which a worker finds Temporal's settings.
const settingsVariable = "REINS_FLEET_SETTINGS_FD"

// hideSettings returns the environment that the process was given, and takes
// Temporal's variables out of its own. Unsetting them would not do, since an
// agent can read what its ancestors started with, in /proc or with ps. So the
// process replaces itself, and passes them on in a pipe.
func hideSettings() ([]string, error) {
	if fd, err := strconv.Atoi(os.Getenv(settingsVariable)); err == nil {
		pipe := os.NewFile(uintptr(fd), "settings")
		defer pipe.Close()
		text, err := io.ReadAll(pipe)
		err = cmp.Or(err, os.Unsetenv(settingsVariable))
		return append(os.Environ(), strings.Split(string(text), "\x00")...), err
	}
	var hidden, kept []string
	for _, pair := range os.Environ() {
		if strings.HasPrefix(pair, "TEMPORAL_") {
			hidden = append(hidden, pair)
		} else {
			kept = append(kept, pair)
		}
	}
	if len(hidden) == 0 {
		return kept, nil
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	_ = w.SetWriteDeadline(time.Now().Add(5 * time.Second)) // Nobody reads yet, so it must all fit.
	_, err = w.WriteString(strings.Join(hidden, "\x00"))
	if err = cmp.Or(err, w.Close()); err != nil {
		return nil, err
	}
	fd, err := syscall.Dup(int(r.Fd())) // The copy stays open across exec.
	if err != nil {
		return nil, err
	}
	return nil, syscall.Exec(self, os.Args, append(kept, settingsVariable+"="+strconv.Itoa(fd)))
}
