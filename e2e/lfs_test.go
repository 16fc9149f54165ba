//go:build e2e

package e2e_test

import "testing"

// The real Git LFS turns a run's file into a pointer, and gives the remote its content.
func TestLargeFilesAreCommittedAndPushed(t *testing.T) {
	s := newScene(t, files{".gitattributes": "*.bin filter=lfs -text\n"})
	remote := "REMOTE=" + outsideDir(t)
	s.prepare(`git init -q --bare "$REMOTE"; git remote add origin "$REMOTE"; git push -q origin HEAD; git lfs install --local`, remote)
	script := s.script(step{Run: "echo content >large.bin"}, step{Say: "Done."})
	wantSuccess(t, s.result("run", "--agent", "claude", "--push", "--branch", "large", "--output", "json", "--rehearse", script, "Add a file."), "Done.")
	s.prepare(`git -C "$REMOTE" show large:large.bin | grep -q '^oid sha256:' && grep -rqx content "$REMOTE/lfs/objects"`, remote)
}
