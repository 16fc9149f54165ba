package fleet

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	sdklog "go.temporal.io/sdk/log"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/environ"
	"github.com/reins/reins/internal/base/eventops"
)

// Settings say how to reach Temporal.
type Settings struct {
	// Address and Namespace, where set, override Temporal's own settings.
	Address, Namespace string
	// Hidden has the variables that were taken out of the environment.
	Hidden []string
	// Log, if set, gets what a worker does, and the SDK's warnings.
	Log io.Writer
}

// A Client is a connection to a fleet.
type Client struct {
	temporal client.Client
	address  string
	secrets  secrets
	log      *slog.Logger
}

// Dial connects to Temporal.
func Dial(ctx context.Context, settings Settings) (*Client, error) {
	env := append(os.Environ(), settings.Hidden...)
	profile, err := envconfig.LoadClientConfigProfile(envconfig.LoadClientConfigProfileOptions{EnvLookup: environment(env)})
	var options client.Options
	if err == nil {
		options, err = profile.ToClientOptions(envconfig.ToClientOptionsRequest{})
	}
	if err != nil {
		return nil, event.Failf(event.Usage, "Temporal's settings are wrong: %v", err).WithHint("correct the TEMPORAL_ variables or temporal.toml")
	}
	options.HostPort = cmp.Or(settings.Address, options.HostPort, client.DefaultHostPort)
	options.Namespace = cmp.Or(settings.Namespace, options.Namespace)
	options.Identity = "reins-fleet"
	log := cmp.Or(settings.Log, io.Discard)
	options.Logger = sdklog.NewStructuredLogger(slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelWarn})))
	// A worker must find a restarted server well within its lease.
	options.ConnectionOptions.DialOptions = []grpc.DialOption{grpc.WithConnectParams(grpc.ConnectParams{
		Backoff: backoff.Config{BaseDelay: 200 * time.Millisecond, Multiplier: 2, Jitter: 0.2, MaxDelay: heartbeatInterval}, MinConnectTimeout: 20 * time.Second,
	})}
	c := &Client{address: options.HostPort, log: slog.New(slog.NewTextHandler(log, nil)), secrets: newSecrets(append(env, "TEMPORAL_API_KEY="+profile.APIKey))}
	c.temporal, err = client.DialContext(ctx, options)
	if err != nil {
		return nil, c.failure(err)
	}
	return c, nil
}

// Close ends the connection.
func (c *Client) Close() { c.temporal.Close() }

// failure explains an error from the server.
func (c *Client) failure(err error) *event.Cause {
	cause := event.Failf(event.Unavailable, "Temporal at %s: %s", c.address, c.secrets.hide(err.Error())).
		WithHint("check that the server is running, and that --address or TEMPORAL_ADDRESS names it")
	if _, missing := errors.AsType[*serviceerror.NamespaceNotFound](err); missing {
		cause.Code, cause.Hint = event.StartFailed, "create the namespace, or correct --namespace or TEMPORAL_NAMESPACE"
	} else if code := serviceerror.ToStatus(err).Code(); code == codes.PermissionDenied || code == codes.Unauthenticated {
		cause.Code, cause.Hint = event.Auth, "check TEMPORAL_API_KEY or the client certificate"
	}
	return cause
}

// runFailure explains an error from the server about one run.
func (c *Client) runFailure(ctx context.Context, run string, err error) *event.Cause {
	switch {
	case ctx.Err() != nil:
		return eventops.Interruption(ctx)
	case notFound(err):
		return unknownRun(run)
	}
	return c.failure(err)
}

func unknownRun(run string) *event.Cause {
	return event.Failf(event.Usage, "there is no run %q", run).WithHint("reins-fleet status lists the runs that the server still keeps")
}

// transient reports whether a later call may not get err, which one of Client's methods returned.
func transient(err error) bool { return event.CauseOf(err, "").Code == event.Unavailable }

func notFound(err error) bool {
	_, is := errors.AsType[*serviceerror.NotFound](err)
	return is
}

// An environment is a list of KEY=VALUE pairs, as package envconfig reads one.
type environment []string

func (e environment) Environ() []string { return e }

func (e environment) LookupEnv(key string) (string, bool) {
	value := environ.Get(e, key)
	return value, value != ""
}
