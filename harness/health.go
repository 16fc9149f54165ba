package harness

import (
	"context"
	"os"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
)

// Health says whether an agent is ready to run on this machine.
type Health struct {
	Agent string `json:"agent"`
	// Path is nil when the agent is not installed.
	Path    *string `json:"path"`
	Version *string `json:"version"`
	// SignedIn is nil when the agent does not tell. Only a run can show that the
	// vendor accepts the credential.
	SignedIn *bool `json:"signed_in"`
	// Credential names the login or variable that a run would use, never its value.
	Credential *string `json:"credential"`
	// Access lists the levels that work here.
	Access []event.Access `json:"access"`
	Gaps   []Gap          `json:"gaps"`
}

// A Gap is something that stops or may surprise a run.
type Gap struct {
	Problem string `json:"problem"`
	Remedy  string `json:"remedy"`
}

// Inspect examines an agent in this process's environment. It calls no model.
func Inspect(_ context.Context, h reins.Harness) Health {
	health := Health{Agent: h.Describe().Name, Access: h.Describe().Access, Gaps: []Gap{}}
	if i, ok := h.(installable); ok {
		if path, err := i.program().locate(os.Environ()); err == nil {
			health.Path = &path
		}
	}
	return health
}

// Models returns the names that an agent accepts as [reins.Spec.Model].
func Models(_ context.Context, h reins.Harness) ([]string, error) {
	return nil, event.Failf(event.Unsupported, "%s cannot list its models", h.Describe().Name)
}
