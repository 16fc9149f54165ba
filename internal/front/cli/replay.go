package cli

import (
	"errors"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/parse/mask"
	"github.com/reins/reins/internal/process/pipes"
	"github.com/reins/reins/stream"
)

func (a *App) replayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay --dialect NAME [FILE]",
		Short: "Read a saved stream as a run would",
		Long: `Read a saved stream (standard input without FILE) through the same code as run, and
give the same output and exit code. It starts nothing and stores nothing.`,
		Example: `  reins replay --dialect claude session.jsonl
  reins jobs transcript last | reins replay --dialect codex --output json
  reins replay --dialect grok --exit-code 1 --stderr err.txt out.jsonl`,
		Args: cobra.MaximumNArgs(1),
	}
	var ending stream.Ending
	dialects := strings.Join(dialectNames(), ", ")
	flags := cmd.Flags()
	dialect := flags.String("dialect", "", "the stream's format: `NAME` is "+dialects)
	flags.IntVar(&ending.ExitCode, "exit-code", 0, "the exit code `N` of the agent's process")
	flags.Func("stderr", "a `FILE` with the process's standard error", func(name string) error {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		tail := pipes.Tail{Size: pipes.StderrKept}
		_, err = io.Copy(&tail, file)
		ending.Stderr = tail.String()
		return err
	})
	flags.Func("now", "the `TIME` (RFC 3339) from which reset times are read", func(text string) error {
		now, err := time.Parse(time.RFC3339, text)
		if err != nil {
			return errors.New("write a time like 2027-01-02T07:00:00Z")
		}
		ending.Now = now.Local()
		return nil
	})
	completeWith(cmd, "dialect", dialectNames()...)
	a.reportFlags(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if *dialect == "" {
			return event.Failf(event.Usage, "replay needs to know the stream's format").WithHint("pass --dialect with one of: " + dialects)
		}
		return a.replay(append(args, "-")[0], event.Dialect(*dialect), ending)
	}
	return cmd
}

func (a *App) replay(file string, dialect event.Dialect, ending stream.Ending) error {
	reader, err := stream.NewReader(stream.Config{Dialect: dialect, Secrets: mask.FromEnv(os.Environ())})
	if err != nil {
		return err
	}
	input := a.stdin
	if file != "-" {
		if input, err = os.Open(file); err != nil {
			return unreadable(err)
		}
		defer input.Close()
	}

	report := a.newReport()
	buffer := make([]byte, 128<<10)
	for err == nil {
		var n int
		n, err = input.Read(buffer)
		report.show(reader.Feed(buffer[:n]))
	}
	if !errors.Is(err, io.EOF) {
		ending.Stopped = unreadable(err)
	}
	events, result := reader.Finish(ending)
	last := eventops.Closing(result, dialect)
	last.Seq = events[len(events)-1].Seq + 1
	report.show(append(events, last))
	return report.end(result)
}
