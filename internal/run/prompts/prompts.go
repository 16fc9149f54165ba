// Package prompts has what reins itself says to an agent.
package prompts

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/parse/wire"
	"github.com/reins/reins/internal/process/sandbox"
	"github.com/reins/reins/internal/run/live"
)

// Unanswered resumes a session whose turn ended without an answer.
const Unanswered = "Your last turn ended without an answer. Finish whatever is left of the task, and give your final answer."

// Briefing tells an agent that it works alone, what it may do, and how to give
// up. Confined says that reins's own sandbox enforces the policy.
func Briefing(p sandbox.Policy, confined bool) string {
	return "You are running unattended: nobody will read a question or approve anything before you end. " + allowance(p, confined) + "\n" +
		"If you cannot finish the task, say what you did, and end your final message with this line, whatever format was asked for:\n" +
		wire.BlockedMark + " <why, or what you need to know>\n" +
		"Do not write that line if you finished."
}

func allowance(p sandbox.Policy, confined bool) string {
	switch p.Access {
	case event.AccessRead:
		return "You may read files, but change nothing."
	case event.AccessFull:
		return "No sandbox limits your commands."
	}
	folders := strings.Join(append([]string{p.Dir}, p.Writable...), ", ")
	text := "You may write only in " + folders + " and $TMPDIR."
	switch {
	case p.Network:
	case len(p.AllowNet) > 0:
		text += " The network reaches only " + strings.Join(p.AllowNet, ", ") + ", through $HTTPS_PROXY."
	case confined:
		text += " There is no network, but installed and cached packages work, and so does a server that you start on localhost."
	default:
		text += " Do not count on the network."
	}
	return text
}

// KilledWork resumes a session whose turn ended before its background work did.
func KilledWork(killed []string) string {
	var prompt strings.Builder
	prompt.WriteString("Your last turn ended while this background work was still running, so it was killed:\n\n")
	for i, work := range killed {
		fmt.Fprintf(&prompt, "%d. %s\n", i+1, work)
	}
	prompt.WriteString("\nRun in the foreground whatever you still need from it, wait for the outcome, then finish the task and give your final answer.")
	return prompt.String()
}

// Messages passes on what the user said to a run. It is empty if there are none.
func Messages(messages ...*live.Message) string {
	if len(messages) == 0 {
		return ""
	}
	var prompt strings.Builder
	prompt.WriteString("The user has added to the task. Take this into account, finish the task, and then give your whole final answer.")
	for _, m := range messages {
		prompt.WriteString("\n\n<message>\n" + m.Text + "\n</message>")
	}
	return prompt.String()
}

// Join returns those of the parts that are not empty, as paragraphs.
func Join(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
}
