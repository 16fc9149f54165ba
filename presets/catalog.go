package presets

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/base/userfile"
	"github.com/reins/reins/internal/process/sandbox/hosts"
)

// An Adapter is an agent's entry in the catalog.
type Adapter struct {
	ID string `json:"id"`
	// Wrapper is the shim by which presets may name the agent, if it has one.
	Wrapper     string `json:"wrapper,omitempty"`
	Description string `json:"description"`
	// ListModels says whether the agent can list its models.
	ListModels bool `json:"listModels"`
	// Metered says whether use is billed by the token.
	Metered bool `json:"metered"`
	// Models are the known models. When it is empty, any name passes without a warning.
	Models []string `json:"models"`
	// Prices, by model, give estimates where the agent reports no cost.
	Prices map[string]event.Price `json:"prices,omitempty"`

	// Command starts a user's own agent, whose output is in Dialect. Built-in
	// agents have neither. The program is a name to find on PATH, or absolute.
	Command []string      `json:"command,omitempty"`
	Dialect event.Dialect `json:"dialect,omitempty"`
	// Once all three of these are given, even empty, reins's sandbox can confine that agent.
	// They are its vendor's hosts, the folders that it writes in, and the variables that sign it in.
	Hosts []string `json:"hosts,omitzero"`
	State []string `json:"state,omitzero"`
	Env   []string `json:"env,omitzero"`
}

// LoadCatalog returns the built-in agents, and then those in the user's
// reins/adapters.json. A user's entry replaces a built-in one with the same id,
// or adds to its prices if it has nothing else.
func LoadCatalog() ([]Adapter, error) {
	var builtin, own struct {
		header
		Adapters []Adapter `json:"adapters"`
	}
	text, _ := embedded.ReadFile(catalogFile) // It is built in.
	_ = json.Unmarshal(text, &builtin)        // A test holds it to its schema.
	catalog := builtin.Adapters

	r := &report{file: userfile.ConfigPath(catalogFile)}
	text, err := userfile.Read(r.file)
	if userfile.Absent(err) {
		return catalog, nil
	} else if err != nil {
		return nil, event.CauseOf(err, event.Usage)
	}
	if !r.decode(text, &own, &own.header, "adapters/v1") || r.err() != nil {
		return nil, r.err()
	}
	for i, adapter := range own.Adapters {
		if indexOf(own.Adapters, adapter.ID) < i {
			r.faultf("agent %q is listed twice", adapter.ID)
		}
		adapter.checkPrices(r)
		switch at := indexOf(catalog, adapter.ID); {
		case at < 0:
			adapter.resolve(r, i)
			catalog = append(catalog, adapter)
		case adapter.Prices != nil && reflect.DeepEqual(adapter, Adapter{ID: adapter.ID, Prices: adapter.Prices}):
			prices := maps.Collect(maps.All(catalog[at].Prices))
			maps.Copy(prices, adapter.Prices)
			catalog[at].Prices = prices
		default:
			adapter.resolve(r, i)
			adapter.Wrapper = catalog[at].Wrapper
			catalog[at] = adapter
		}
	}
	if err := r.err(); err != nil {
		return nil, err
	}
	return catalog, nil
}

// checkPrices refuses a price that would let tokens pass for free by mistake.
func (a *Adapter) checkPrices(r *report) {
	const highest = 100_000
	for _, model := range slices.Sorted(maps.Keys(a.Prices)) {
		p := a.Prices[model]
		if p.Input <= 0 || p.Output <= 0 || min(p.CacheRead, p.CacheWrite) < 0 || max(p.Input, p.Output, p.CacheRead, p.CacheWrite) > highest {
			r.faultf(`agent %s: the price of %q needs "input" and "output" above 0, and every figure from 0 to %d dollars for a million tokens`, a.ID, model, highest)
		}
	}
}

// resolve checks the i-th entry of a user's file and makes its program's path absolute.
func (a *Adapter) resolve(r *report, i int) {
	where := "agent " + a.ID
	if !isName(a.ID) {
		where = fmt.Sprintf("agent %d", i+1)
		r.faultf("%s: the id %q %s", where, a.ID, nameRule)
	}
	if a.Wrapper != "" {
		r.faultf(`%s: only built-in agents have a "wrapper"; name an outside wrapper in a preset's seat`, where)
	}
	if a.Dialect == "" {
		r.faultf(`%s: no dialect; add "dialect": "acp", or "plain" for an agent that prints text`, where)
	} else {
		r.check(where, eventops.CheckDialect(a.Dialect))
	}
	if len(a.Command) == 0 || a.Command[0] == "" {
		r.faultf(`%s: no command; add "command": ["PROGRAM", "ARGUMENT", ...]`, where)
	} else if strings.Contains(a.Command[0], "/") {
		a.Command[0] = r.beside(a.Command[0])
	}
	if (a.Hosts == nil) != (a.State == nil) || (a.Hosts == nil) != (a.Env == nil) {
		r.faultf(`%s: give all of "hosts", "state" and "env", or none; each may be []`, where)
	}
	for _, host := range a.Hosts {
		if _, err := hosts.Parse(host); err != nil {
			r.faultf(`%s: the host %q: %v; give HOST, *.DOMAIN or localhost:PORT`, where, host, err)
		}
	}
	for i, folder := range a.State {
		a.State[i] = r.beside(folder)
	}
}

func indexOf(catalog []Adapter, id string) int {
	return slices.IndexFunc(catalog, func(a Adapter) bool { return a.ID == id })
}
