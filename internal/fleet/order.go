package fleet

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/base/option"
	"github.com/reins/reins/internal/base/userfile"
	"github.com/reins/reins/internal/engine/runner"
	"github.com/reins/reins/internal/engine/service"
	"github.com/reins/reins/internal/parse/mask"
	"github.com/reins/reins/internal/process/sandbox"
	"github.com/reins/reins/internal/run/policy"
	"github.com/reins/reins/job"
	"github.com/reins/reins/presets"
)

const (
	// defaultWait outlasts a weekly limit.
	defaultWait = 8 * 24 * time.Hour
	maxName     = 200
	oneALine    = "write each spec as one JSON object on one line"
)

// ReadOrders checks text, which holds one spec a line, and reads the files that
// the specs name. Its error lists the faulty lines of the file called name.
func ReadOrders(name string, text []byte) ([]Order, error) {
	hidden, pushes := newSecrets(os.Environ()), map[source]int{}
	return service.ReadLines(name, text, func(number int, line []byte) (Order, error) {
		order, err := readOrder(line, hidden)
		if err != nil {
			cause := option.Reword(event.CauseOf(err, event.Usage))
			cause.Message = hidden.hide(cause.Message)
			return order, cause
		}
		order.Line, order.Name = number, cmp.Or(order.Name, fmt.Sprint("line ", number))
		if target := (source{Repo: order.Source.Repo, PushBranch: order.Source.PushBranch}); target.PushBranch != "" {
			if first, taken := pushes[target]; taken {
				return order, event.Failf(event.Usage, "line %d pushes to %s too", first, target.PushBranch).WithHint("give each run a branch of its own")
			}
			pushes[target] = number
		}
		return order, nil
	})
}

func readOrder(line []byte, hidden secrets) (Order, error) {
	spec, from, err := decodeLine(line)
	if err != nil {
		return Order{}, err
	}
	if err := cmp.Or(from.check(), checkPlaceless(spec)); err != nil {
		return Order{}, err
	}
	if len(spec.Name) > maxName {
		return Order{}, event.Failf(event.Usage, "the name is longer than %d bytes", maxName).WithHint("shorten it")
	}
	order := Order{Version: wireVersion, Name: spec.Name, Source: from, Wait: cmp.Or(time.Duration(spec.Wait), defaultWait)}
	spec.Wait = 0
	specs, preset, err := portable(spec)
	if err != nil {
		return Order{}, err
	}
	if from.PushBranch != "" {
		order.Subject = runner.SubjectOf(job.Job{Kind: "run", Prompt: strings.TrimSpace(cmp.Or(specs[0].Prompt, spec.Inputs["task"]))}, spec)
	}
	prompt := []byte(specs[0].Prompt)
	order.Prompt = compress(prompt)
	size := len(order.Prompt.Gzip)
	leaks := len(mask.FromEnv(spec.Env)) > 0 || hidden.in([]byte(from.Repo+" "+from.Ref+" "+from.PushBranch))
	for i, spec := range specs {
		if err := checkRunnable(spec); err != nil && i == 0 {
			return Order{}, err
		} else if err != nil {
			order.Warnings = append(order.Warnings, hidden.hide(policy.Skipped(spec.Agent, err)))
			continue
		}
		agent := firstAgent(spec, preset)
		spec.Prompt = ""
		if spec.Preset != "" {
			spec.Preset, err = presetText(preset)
			if err != nil {
				return Order{}, err
			}
		}
		text, err := json.Marshal(spec)
		if err != nil {
			return Order{}, err
		}
		s := seat{Agent: agent, Spec: compress(text)}
		order.Seats = append(order.Seats, s)
		size += len(s.Spec.Gzip)
		leaks = leaks || hidden.in(text)
	}
	switch {
	case size > maxPayload:
		return Order{}, event.Failf(event.Usage, "the spec and its files come to %d KiB compressed, and a run can carry %d", size>>10, maxPayload>>10).
			WithHint("commit the large text to the repository, and name its file in the prompt")
	case hidden.in(prompt):
		return Order{}, event.Failf(event.Usage, "the prompt or an attachment holds a credential, which Temporal would store").
			WithHint("take it out, and keep credentials in the workers' environment")
	case leaks:
		return Order{}, event.Failf(event.Usage, "the spec holds a credential, which Temporal would store").
			WithHint("take it out, and keep credentials in the workers' environment")
	}
	return order, nil
}

// portable returns a spec for each agent to try. A flow or a race has one, which keeps its preset, and that is returned too.
func portable(spec runner.Spec) (specs []runner.Spec, preset presets.Preset, err error) {
	name, seat := spec.Preset, spec.Seat
	if name == "" || spec.Flow.IsZero() && len(spec.BestOf) == 0 {
		specs, err = spec.Portable()
		return specs, preset, err
	}
	spec.Preset, spec.Seat = "", ""
	specs, err = spec.Portable()
	if err != nil {
		return nil, preset, err
	}
	specs[0].Preset, specs[0].Seat = name, seat
	preset, err = presets.Load(name)
	return specs, preset, err
}

// decodeLine splits a line into a run spec and the fleet's own keys.
func decodeLine(line []byte) (spec runner.Spec, from source, err error) {
	if line[0] != '{' {
		return spec, from, event.Failf(event.Usage, "not a JSON object").WithHint(oneALine)
	}
	var members struct {
		source
		Rest jsontext.Value `json:",embed"`
	}
	members.Rest = jsontext.Value("{}")
	if fault, ok := errors.AsType[*userfile.DecodeError](userfile.Decode(line, &members)); ok {
		return spec, from, event.Failf(event.Usage, "%s", fault.Fault).WithHint(oneALine)
	}
	spec, err = runner.DecodeSpec(members.Rest, runner.Spec{})
	return spec, members.source, err
}

var variableName = regexp.MustCompile(`^[A-Z_][A-Z0-9_]*$`)

// checkRunnable finds what every worker would refuse, without a checkout.
func checkRunnable(spec runner.Spec) error {
	if err := eventops.CheckAccess(cmp.Or(spec.Access, event.AccessWorkspace)); err != nil {
		return err
	}
	spec.Dir = "/"
	if len(spec.Writable) > 0 {
		spec.Writable = []string{"/"}
	}
	// Only the worker knows its own files, variables and sandbox.
	spec.Readable = nil
	spec.Env = slices.DeleteFunc(slices.Clone(spec.Env), func(entry string) bool { return variableName.MatchString(entry) })
	if sandbox.Unavailable() != "" && spec.Sandbox != event.SandboxAgent {
		spec.Access = event.AccessFull
		option.Of(&spec).Clear("sandbox", "check_access")
	}
	err := new(runner.Runner).Check(spec)
	if err != nil && spec.Agent == "" && event.CauseOf(err, event.Usage).ExitCode() != 2 {
		return nil // That is about the agents on this machine.
	}
	return err
}
