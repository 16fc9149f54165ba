//go:build e2e

package web_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/reins/reins/job"
)

func TestBrowserTalksToAJob(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b browser) {
		k := newTask(t, t.TempDir(), `[ $run = 1 ] && codex_init && gate; codex_result 'REINS-BLOCKED: Which branch should I start from?'`)
		k.Agent = "codex"
		id := b.post(k)
		k.awaitGate(t)
		b.visit("/jobs/" + id)
		b.click("#text")
		b.press("check the docs") // Its letters are also the page's keys.
		b.click("#send")
		b.shows("#told", "The agent gets the message")
		b.fits("running")
		b.click("#text")
		b.press("stop there")
		b.click("#interrupt")
		b.shows("#told", "was interrupted")
		b.shows(".timeline", "check the docs", "stop there")

		b.shows("#outcome", "blocked", "Which branch")
		b.click("#text")
		b.press("from main")
		b.fits("blocked")
		b.click("#answer")
		b.shows("main", "goes on with the session of job "+id, "from main", "Final message")

		k = newTask(t, t.TempDir(), "init second; fail broken")
		k.Prompt = "Tidy the parser"
		b.visit("/jobs/" + b.await(b.post(k), job.Failed).ID)
		b.click("#resume")
		b.shows("main", "Carry on with job", "Tidy the parser", "agent_error: broken", "Final message")
	})
}

func TestBrowserDeliversAndDiscardsWork(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b browser) {
		dir := published(t)
		k := newTask(t, dir, "init; echo four >>notes.txt; result 'I added the fourth line.'")
		k.Prompt, k.Worktree = "Count to four", true
		id := b.await(b.post(k), job.Done).ID
		b.click("#job-" + id)
		b.click("#apply")
		b.shows("#told", "Applied the changes to 1 file")
		contains(t, shell(dir, "cat notes.txt"), "four")
		b.fits("applied")
		b.confirm("#pull-request")
		b.shows("#told", pullRequest)
		b.until(`one("#proposed a").href === %q && !one("#pull-request")`, pullRequest)
		b.confirm("#delete")
		b.shows("#told", "merged nowhere")
		b.fits("refused")
		b.confirm("#discard")
		b.shows("main", "Deleted job "+id, "No jobs yet")

		id = b.await(b.post(newTask(t, dir, "echo new >new.txt; result ok")), job.Done).ID
		b.click("#job-" + id)
		b.click("#undo")
		b.shows("#told", "Took back the changes to 1 file")
		contains(t, shell(dir, "ls"), "!new.txt")
		b.click("#redo")
		b.shows("#told", "Made the changes again to 1 file")

		b.until(`delete localStorage.token`) // The cookie is all that is left.
		b.click("#undo")
		b.shows("#told", "does not have the token")
		contains(t, shell(dir, "ls"), "new.txt")
	})
}

func TestBrowserCancelsOnlyTheJobItShows(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b browser) {
		k := newTask(t, t.TempDir(), "init; gate")
		id := b.post(k)
		k.awaitGate(t)
		b.visit("/jobs/last")
		waiting := b.post(newTask(t, k.Dir, "gate"))
		b.until(`location.pathname === "/jobs/%s"`, id)
		b.do(chromedp.Click(chromedp.CSS("#cancel")), chromedp.DoubleClick(chromedp.CSS("#cancel")))
		b.until(`one("#cancel.armed:not([aria-disabled])") && text("#told") === ""`)
		b.expectState(id, job.Running)
		b.click("#cancel")
		b.shows("#outcome", "job "+id+" was cancelled")
		eventually(t, "the other job runs", func() bool { return must(b.Jobs.Get(waiting)).State == job.Running })
	})
}

func TestBrowserContinuesAFlow(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b browser) {
		b.visit("/jobs/" + b.await(b.post(stumblingFlow(t)), job.Failed).ID)
		b.fits("flow-failed")
		b.click("#continue-flow")
		b.shows("#told", "The flow was continued")
		b.until(`one("#job[data-state=done]") && !one("#continue-flow")`)
	})
}

func TestBrowserGivesAFlowItsVariablesAgain(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b browser) {
		k := stumblingFlow(t)
		k.Flow.Inline = []byte(`{"version": "flow/v1", "steps": [{"run": "true"}, {"run": "! mkdir tried && echo $REGION,${EMPTY-unset},$GH_HOST >seen"}]}`)
		k.Env = []string{"REGION=north", "EMPTY=", "GH_HOST", "NOT_SET"}
		id := b.await(b.post(k), job.Failed).ID
		b.visit("/jobs/" + id)
		b.shows("#variables", "REGION", "!EMPTY", "!GH_HOST")
		b.fits("flow-variables")
		b.click("#continue-flow")
		b.until(`document.activeElement.name === "REGION="`)
		b.expectState(id, job.Failed)
		b.press("south=1")
		b.click("#continue-flow")
		b.until(`one("#job[data-state=done]") && !one("#variables")`)
		contains(t, shell(k.Dir, "cat seen"), "south=1,,localhost")

		k = stumblingFlow(t)
		k.Env = []string{"GH_HOST", "NOT_SET"}
		b.visit("/jobs/" + b.await(b.post(k), job.Failed).ID)
		b.until(`one("#variables").offsetHeight === 0`)
		b.click("#continue-flow")
		b.until(`one("#job[data-state=done]")`)
	})
}

func TestBrowserLeavesABatchWhoseLastJobItDeletes(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b browser) {
		id, jobs := b.batch(t.Context(), newTask(t, t.TempDir(), "result ok"))
		b.visit("/batches/" + id)
		b.click("#job-" + jobs[0].ID)
		b.confirm("#delete")
		b.shows("main", "Deleted job "+jobs[0].ID, "No jobs yet")
	})
}

func TestBrowserRunsABatch(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b browser) {
		home := t.TempDir()
		proposed := newTask(t, published(t), "echo four >>notes.txt; result ok 1.5")
		proposed.PR = true
		flaky := newTask(t, repositoryAt(filepath.Join(home, "work/api"), ""), "[ $run = 1 ] && fail 'the build is broken'; gate")
		late := newTask(t, repositoryAt(filepath.Join(home, "play/api"), ""), "result ok")
		for _, k := range []*task{&proposed, &flaky, &late} {
			k.Prompt = "Update the dependencies"
		}
		b.limitFor(48 * time.Hour)
		id, jobs := b.batch(t.Context(), proposed, flaky, late)
		b.shows("#job-"+jobs[2].ID, "play/api", "has met a limit", time.Now().Add(48*time.Hour).Format("2 Jan"), "continue the batch")
		b.shows("#job-"+jobs[1].ID, "work/api")
		b.fits("list")
		b.click("#batch-of-" + jobs[0].ID)
		b.click("#continue")
		b.shows("#told", "usage is spent")
		b.fits("batch-stopped")

		b.limitFor(0)
		b.click("#continue")
		b.shows("#batch", "Ended", "3 of 3 jobs ended")
		b.shows("#rows", pullRequest, "the build is broken", "no changes")
		b.shows("#counts", "$2.00")
		b.fits("batch")
		b.click("#retry")
		flaky.awaitGate(t)
		b.shows("#batch", "Running", "2 of 3 jobs ended", "!Retry")
		b.confirm("#cancel-batch")
		b.shows("#told", "Cancelled 1 job.")
		b.call(404, "GET /batches/"+id+"x", "")
	})
}
