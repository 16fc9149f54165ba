package harness

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/base/userfile"
)

// This file works out what an agent must reach from inside reins's sandbox. A real
// login may use hosts that a key does not, so each vendor's domains are allowed whole.

// modelVendors are the hosts of the providers that Qwen Code and OpenCode can be set to by name.
const modelVendors = `*.anthropic.com *.openai.com chatgpt.com generativelanguage.googleapis.com *.x.ai openrouter.ai *.deepseek.com *.mistral.ai
	api.groq.com api.cerebras.ai api.together.xyz api.fireworks.ai api.deepinfra.com api.moonshot.ai api.moonshot.cn api.kimi.com api.z.ai open.bigmodel.cn
	api.minimax.io router.huggingface.co ai-gateway.vercel.sh *.githubcopilot.com *.qwen.ai
	dashscope.aliyuncs.com dashscope-intl.aliyuncs.com *.dashscope.aliyuncs.com api-inference.modelscope.cn`

// A vendor says where an agent's model is, and how the user may have moved it.
type vendor struct {
	hosts string
	// variables has patterns for the variables that are the agent's own.
	variables string
	// settings has the files, and args the arguments, in which the user may name an endpoint or a key's variable.
	settings, args []string
}

var (
	endpointSetting = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(?:base_?url|api_?base|endpoint|issuer|(?:api|token|oauth|backend)_url)\w*["']?\s*[:=]\s*["']?(https?://[^\s"',\\]+)`)
	})
	keySetting = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?:(?:env_key|envKey)["']?\s*[:=]\s*["']|"(?:apiKey|baseURL)"\s*:\s*"(?:\{env:|\$\{?))(\w+)`)
	})
)

// need gives the agent its vendor's hosts, its sign-in and its folders. Its commands do not get that sign-in.
func (req *request) need(v vendor, folders ...reins.Folder) {
	own := req.env.only(v.variables)
	needs := reins.Needs{Hosts: strings.Fields(v.hosts), SignIn: own.secret(), Folders: folders}
	texts := slices.Concat(v.args, own)
	for _, file := range v.settings {
		texts = append(texts, string(userfile.Settings(file)))
	}
	for _, text := range texts {
		// Most runs need not compile either pattern.
		if strings.Contains(text, "://") {
			needs.Hosts = append(needs.Hosts, captures(endpointSetting(), text)...)
		}
		if !containsAny(text, "_key", "Key", "baseURL") {
			continue
		}
		for _, name := range captures(keySetting(), text) {
			if value := req.env.get(name); strings.HasPrefix(value, "http") {
				needs.Hosts = append(needs.Hosts, value)
			}
			needs.SignIn = append(needs.SignIn, name)
		}
	}
	req.cmd.Needs = needs
	req.withheld = append(req.withheld, needs.SignIn...)
}

// captures returns the first group of each of a pattern's matches.
func captures(pattern *regexp.Regexp, text string) (found []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// signsInBy is the Unconfinable of an agent whose sign-in reins's sandbox hides.
func signsInBy(agent, means string) string {
	return agent + " signs in through " + means + ", which reins's sandbox hides"
}
