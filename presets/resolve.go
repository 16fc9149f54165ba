package presets

import (
	"cmp"
	"fmt"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
)

// maxTimeout is a year, in seconds.
const maxTimeout = 365 * 24 * 60 * 60

// bindingJSON is a binding as a file gives it.
type bindingJSON struct {
	Agent    string        `json:"agent"`
	Wrapper  string        `json:"wrapper"`
	Dialect  event.Dialect `json:"dialect"`
	Model    string        `json:"model"`
	Effort   string        `json:"effort"`
	Access   event.Access  `json:"access"`
	Timeout  *int64        `json:"timeout"`
	Fallback []bindingJSON `json:"fallback"`
}

// seatJSON is one binding or a map of tiers.
type seatJSON struct {
	bindingJSON
	Low    *bindingJSON `json:"low"`
	Medium *bindingJSON `json:"medium"`
	High   *bindingJSON `json:"high"`
}

// A resolver turns a file's seats into lists of bindings, and reports their faults.
type resolver struct {
	report
	catalog []Adapter
	seats   map[string][]Binding
	// names has the keys of seats, in the order in which they were added.
	names []string
}

func (r *resolver) addRole(role string, seat seatJSON) {
	if !isName(role) {
		r.faultf("seat %q: the name %s; tiers are keys inside a seat", role, nameRule)
		return
	}
	if !slices.Contains(roles, role) {
		r.warnf("seat %s: reins task uses only %s", role, strings.Join(roles, ", "))
	}
	var missing []string
	for i, binding := range []*bindingJSON{seat.Low, seat.Medium, seat.High} {
		if binding == nil {
			missing = append(missing, tiers[i])
		} else {
			r.addSeat(role, role+"."+tiers[i], *binding)
		}
	}
	switch {
	case len(missing) == len(tiers):
		r.addSeat(role, role, seat.bindingJSON)
	case len(missing) > 0:
		r.faultf("seat %s: a partial tier map, without %s; give all three tiers or one binding", role, strings.Join(missing, " and "))
	case !reflect.ValueOf(seat.bindingJSON).IsZero():
		r.faultf("seat %s: has both tiers and a binding's keys; move those keys into each tier", role)
	}
}

// addSeat flattens a binding and its fallbacks, depth first.
func (r *resolver) addSeat(role, seat string, first bindingJSON) {
	var add func(given bindingJSON, defaults Binding)
	add = func(given bindingJSON, defaults Binding) {
		where := "seat " + seat
		earlier := r.seats[seat]
		if len(earlier) > 0 {
			where += fmt.Sprintf(", fallback %d", len(earlier))
		}
		binding := r.resolve(where, given, defaults)
		r.seats[seat] = append(earlier, binding)
		own := r.seats[seat][0].Access
		if width(binding.Access) > width(own) {
			r.warnf("%s: has %s access, which is wider than its seat's", where, binding.Access)
		}
		// Access passes down to fallbacks only as far as the seat itself has it.
		if width(binding.Access) > width(own) || role == "reviewer" {
			binding.Access = defaults.Access
		}
		for _, fallback := range given.Fallback {
			add(fallback, binding)
		}
	}
	var defaults Binding
	if role == "reviewer" {
		defaults.Access = event.AccessRead
	}
	add(first, defaults)
	r.names = append(r.names, seat)
}

func width(access event.Access) int {
	return slices.Index([]event.Access{event.AccessRead, event.AccessWorkspace, event.AccessFull}, cmp.Or(access, event.AccessWorkspace))
}

// resolve checks one binding. Its access and timeout default to those of defaults.
func (r *resolver) resolve(where string, given bindingJSON, defaults Binding) Binding {
	b := Binding{
		Agent: given.Agent, Model: given.Model, Dialect: given.Dialect, Effort: given.Effort,
		Access: cmp.Or(given.Access, defaults.Access), Timeout: defaults.Timeout,
	}
	if strings.TrimSpace(b.Model) == "" {
		r.faultf(`%s: no model; add "model"`, where)
	}
	if given.Access != "" {
		r.check(where, eventops.CheckAccess(given.Access))
	}
	if given.Dialect != "" {
		r.check(where, eventops.CheckDialect(given.Dialect))
	}
	if seconds := given.Timeout; seconds != nil {
		if *seconds < 1 || *seconds > maxTimeout {
			r.faultf("%s: the timeout is %d; give seconds, from 1 to %d", where, *seconds, maxTimeout)
		}
		b.Timeout = time.Duration(*seconds) * time.Second
	}

	shim := slices.IndexFunc(r.catalog, func(a Adapter) bool { return a.Wrapper == given.Wrapper })
	switch {
	case (given.Agent == "") == (given.Wrapper == ""):
		r.faultf(`%s: give exactly one of "agent" and "wrapper"`, where)
	case given.Agent != "":
		r.checkAgent(where, b)
	case shim >= 0:
		b.Agent = r.catalog[shim].ID
		r.checkAgent(where, b)
	default:
		b.Wrapper = r.beside(given.Wrapper)
		r.checkOutside(where, b)
	}
	return b
}

func (r *resolver) checkAgent(where string, b Binding) {
	var ids []string
	for _, adapter := range r.catalog {
		ids = append(ids, adapter.ID)
	}
	if i := slices.Index(ids, b.Agent); i < 0 {
		r.faultf("%s: unknown agent %q; use one of: %s", where, b.Agent, strings.Join(ids, ", "))
	} else if models := r.catalog[i].Models; len(models) > 0 && !slices.Contains(models, b.Model) {
		r.warnf("%s: the catalog has no model %q for %s", where, b.Model, b.Agent)
	}
}

// checkOutside refuses what the wrapper contract has no way to pass on.
func (r *resolver) checkOutside(where string, b Binding) {
	if b.Access != event.AccessFull {
		r.faultf(`%s: %q is not in the catalog, and reins cannot confine an outside wrapper; name an "agent", or add "access": "full"`, where, b.Wrapper)
	}
	if b.Effort != "" {
		r.faultf(`%s: an outside wrapper takes no "effort"`, where)
	}
	if eventops.TwoWay(b.Dialect) {
		r.faultf("%s: an outside wrapper has no input, so it cannot speak %s; add the agent to adapters.json", where, b.Dialect)
	}
	if _, err := exec.LookPath(b.Wrapper); err != nil {
		r.warnf("%s: %q is not an executable file", where, b.Wrapper)
	}
}
