package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/term"
	"github.com/reins/reins/internal/engine/service"
	"github.com/reins/reins/internal/front/mcpserver"
	"github.com/reins/reins/internal/front/web"
	"github.com/reins/reins/internal/front/wrap"
)

// The commands in this file serve other programs.

func (a *App) serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the live page and the HTTP API",
		Long: `Serve a page that shows every job on this machine, and an HTTP API that queues
and runs more. Standard output gets the link to open. Every request needs the
token in that link, which is $REINS_TOKEN or else random.

On INT or TERM the server cancels the jobs that it is running and exits 0. Queued
jobs stay stored, and the next server runs them.`,
		Example: `  reins serve
  REINS_TOKEN=$(cat token) reins serve --jobs 8
  curl -H "Authorization: Bearer $(cat token)" localhost:7420/v1/jobs \
    -d '{"prompt": "fix the failing test", "dir": "/src/app"}'`,
		Args: cobra.NoArgs,
	}
	var config web.Config
	listen := cmd.Flags().String("listen", "127.0.0.1:7420", "the `HOST:PORT` to listen on; port 0 picks a free one")
	cmd.Flags().IntVarP(&config.Jobs, "jobs", "j", 4, "run `N` posted jobs at once")
	cmd.Flags().Var((*list)(&config.Hosts), "allow-host", "also answer to this host `NAME`, as behind a proxy (repeats)")
	cmd.RunE = a.withState(func(*cobra.Command, []string) error {
		if config.Jobs < 1 {
			return wrongCall(cmd, "--jobs must be at least 1")
		}
		return a.serve(*listen, config)
	})
	return cmd
}

func (a *App) serve(listen string, config web.Config) error {
	host, _, err := net.SplitHostPort(listen)
	if err != nil {
		return event.Failf(event.Usage, "--listen: %v", err).WithHint("give a host and a port, such as 127.0.0.1:7420")
	}
	for i, name := range config.Hosts {
		config.Hosts[i] = (&url.URL{Host: name}).Hostname()
	}
	if host != "" {
		config.Hosts = append(config.Hosts, host)
	}
	config.Runner = a.state.Runner
	config.Log = log.New(a.stderr, "reins: ", 0)
	config.Token = cmp.Or(strings.TrimSpace(os.Getenv("REINS_TOKEN")), rand.Text())
	ctx := Interruptible()
	listener, err := net.Listen("tcp", listen)
	if err != nil {
		return event.Failf(event.StartFailed, "%v", err).WithHint("stop the server that has the port, or choose another with --listen")
	}
	address := *listener.Addr().(*net.TCPAddr)
	if !address.IP.IsLoopback() {
		config.Log.Printf("warning: %v is open to other machines, and HTTP does not encrypt the token; prefer an SSH tunnel or a TLS proxy", &address)
	}
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	fmt.Fprintf(a.stderr, "Running up to %s at once. Open this link, and press Ctrl-C to stop:\n", term.Plural(config.Jobs, "posted job"))
	fmt.Fprintf(a.stdout, "http://%v/?token=%s\n", &address, url.QueryEscape(config.Token))
	return web.Serve(ctx, listener, config)
}

func (a *App) mcpCommand() *cobra.Command {
	cmd := a.withOptions(&cobra.Command{
		Use:   "mcp",
		Short: "Let an agent hand work to others, as an MCP server",
		Long: `Serve MCP on standard input and output, so that an agent can start jobs in this
folder, wait for them, and read and apply their changes. Jobs outlive the client.

The caller is a model, so it cannot go beyond the ceilings that you set here. The
flags of run are the defaults of every job.`,
		Example: `  claude mcp add reins -- reins mcp
  codex mcp add agents -- reins mcp --max-access read --jobs 2`,
		Args: cobra.NoArgs,
	})
	var ceilings service.Ceilings
	flags := cmd.Flags()
	flags.StringVar((*string)(&ceilings.MaxAccess), "max-access", string(event.AccessWorkspace), "the highest `LEVEL` of a job: read, workspace or full")
	flags.Float64Var(&ceilings.TotalBudget, "total-budget", 0, "cap all of this server's jobs together at this cost in `USD`")
	flags.IntVarP(&ceilings.Jobs, "jobs", "j", 0, "run `N` at once (default 4)")
	completeWith(cmd, "max-access", "read", "workspace", "full")
	cmd.RunE = a.withState(func(*cobra.Command, []string) error {
		_, err := a.readOptions(cmd, nil)
		if err = cmp.Or(err, aboveZero(cmd, "jobs", "total-budget")); err != nil {
			return err
		}
		delegation, err := a.state.Delegate(a.spec, ceilings)
		if err != nil {
			return err
		}
		// Clients kill their servers, so the process that has the jobs is another.
		if os.Getenv(detachedVar) == "" {
			return detach(os.Stdin)
		}
		return a.serveMCP(Interruptible(), delegation)
	})
	return cmd
}

// serveMCP serves the client until it or the process that it started has gone, and then finishes the jobs.
func (a *App) serveMCP(ctx context.Context, delegation *service.Delegation) error {
	parent := parentLink()
	session, end := context.WithCancel(ctx)
	go func() {
		_, _ = io.Copy(io.Discard, parent) // It ends when the parent does.
		end()
	}()
	served := make(chan error, 1)
	go func() {
		err := mcpserver.Serve(session, delegation, io.NopCloser(os.Stdin), nopCloser{os.Stdout})
		if err != nil {
			a.Remark("The MCP session ended: %v.", err)
		}
		release(parent)
		delegation.Close()
		served <- err
	}()
	delegation.Work(ctx)
	return <-served
}

type nopCloser struct{ io.Writer }

func (nopCloser) Close() error { return nil }

func (a *App) wrapCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "wrap ENGINE --workspace DIR --trust PROMPT --task-slug SLUG --model ID",
		Short: "Run an agent under the wrapper contract, for orchestrators",
		Long: `Run an agent with full access under the wrapper contract, as the scripts in wrappers/
do. ENGINE is an agent's name, or ca for Cursor. Standard output is the agent's own
stream, then an error line if it failed, a usage line and a status line.

      --workspace DIR    the folder to work in
      --trust PROMPT     the prompt
      --task-slug SLUG   names the job and its logs
      --model ID         the model; there is no default
      --timeout SECS     the deadline (default 360)
      --resume SESSION   continue this session
      --health           only say whether the agent's program runs
      --list-models      only list its models
      --shim FILE        the calling script, above whose folder REPO_ROOT is by default

Exit codes: 0 succeeded, 2 wrong call, 75 try again later, 124 timed out,
128+N cancelled by signal N, 3 any other failure. See spec/WRAPPER-CONTRACT.md.`,
		Example: `  reins wrap grok --workspace . --trust "fix the test" --task-slug fix --model grok-4.5
  reins wrap codex --health`,
		// Even a call that cannot be parsed must end with the contract's lines.
		DisableFlagParsing: true,
		ValidArgsFunction:  completeAgents,
		RunE: func(cmd *cobra.Command, args []string) error {
			call := wrap.Parse(args)
			if call.Help {
				return cmd.Help()
			}
			return Exit(call.Run(Interruptible(), a.stdout, a.stderr))
		},
	}
}
