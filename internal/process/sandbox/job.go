package sandbox

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/process/lend"
)

// A Job is what the confined processes of one job share, one after another.
// The zero value is ready to use, and must be closed.
type Job struct {
	// Worktree says what the workspace is lent, if it is a job's worktree.
	Worktree lend.Worktree
	// layer takes the writes that the job does not keep. It is made when it is first needed.
	layer paths.Temporary
	// hidden has folders to hide besides the usual credentials.
	hidden []string
}

// Hide keeps a folder from the job's processes, unless it is their agent's own. A relative one is part of the workspace.
func (j *Job) Hide(folder string) {
	if filepath.IsAbs(folder) && !slices.Contains(j.hidden, folder) {
		j.hidden = append(j.hidden, folder)
	}
}

// Close throws away what the job's processes wrote and did not keep. They must all have ended.
func (j *Job) Close() { j.layer.Remove() }

type jobKey struct{}

// WithJob returns a context whose runs belong to j.
func WithJob(ctx context.Context, j *Job) context.Context { return context.WithValue(ctx, jobKey{}, j) }

// JobOf returns the job that ctx belongs to, or nil.
func JobOf(ctx context.Context) *Job {
	j, _ := ctx.Value(jobKey{}).(*Job)
	return j
}

// makeLayer prefers a disk, since a build may copy hundreds of megabytes there.
// A sandbox has private folders in place of these, so no job sees another's layer.
func (j *Job) makeLayer() error {
	err := errors.New("neither /var/tmp, /tmp nor /dev/shm is on a file system that can hold one")
	for _, parent := range temporaryFolders {
		if j.layer.Path == "" && HoldsLayers(parent) {
			j.layer, err = paths.NewTemporary(paths.Resolve(parent))
		}
	}
	if j.layer.Path == "" {
		return fmt.Errorf("make a folder for the sandbox's throwaway writes: %w", err)
	}
	return nil
}

// HoldsLayers reports whether the kernel can put an overlay's changes in folder.
func HoldsLayers(folder string) bool {
	const overlay, nfs, ecryptfs, fuse = 0x794c7630, 0x6969, 0xf15f, 0x65735546
	var stat syscall.Statfs_t
	return syscall.Statfs(folder, &stat) == nil && !slices.Contains([]int64{overlay, nfs, ecryptfs, fuse}, int64(stat.Type)) //nolint:unconvert // Its type varies by system.
}

// changes returns the folder that takes what is written to the folder at path.
func (j *Job) changes(path string) string {
	return filepath.Join(j.layer.Path, fmt.Sprintf("changes-%x", sha256.Sum224([]byte(path))))
}
