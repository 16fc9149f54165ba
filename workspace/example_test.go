package workspace_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/reins/reins/workspace"
)

func Example() {
	check := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	ctx := context.Background()
	tmp, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(tmp)
	repo, store := filepath.Join(tmp, "repo"), filepath.Join(tmp, "store")
	check(exec.Command("git", "init", repo).Run())

	scope := workspace.Scope{Only: []string{"docs"}}
	tracker, err := workspace.Begin(ctx, repo, store, scope.Protect)
	check(err)
	check(os.WriteFile(filepath.Join(repo, "main.go"), []byte("package main\n"), 0o644)) // the run
	changes, err := tracker.Changes(ctx)
	check(err)
	check(tracker.Close())
	fmt.Println("out of scope:", scope.Violations(changes))

	undone, err := workspace.Undo(ctx, store)
	check(err)
	fmt.Println("undone:", undone)
	// Output:
	// out of scope: [main.go]
	// undone: [{main.go added}]
}
