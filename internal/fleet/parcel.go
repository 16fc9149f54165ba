package fleet

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/workflow"
)

const (
	// maxPayload is what fits, as base64, in Temporal's limit of 2 MB with room to spare.
	maxPayload = 1 << 20
	// maxInline is the most of a result or patch that a run's own history holds.
	maxInline = 128 << 10
	// maxParcel bounds a parcel before compression.
	maxParcel = 128 << 20
)

// A parcel is gzipped bytes of any size: in place, or in parts. A part is the
// input of a workflow that does nothing, so that the server keeps it for as long
// as it keeps runs, outside every run's history.
type parcel struct {
	Gzip  []byte   `json:"gzip,omitempty"`
	Parts []string `json:"parts,omitempty"`
}

func (p parcel) IsZero() bool { return p.Gzip == nil && p.Parts == nil }

func wrap(data []byte) parcel {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	_, _ = zip.Write(data) // A buffer takes all.
	_ = zip.Close()
	return parcel{Gzip: packed.Bytes()}
}

// keepPart is the workflow whose history holds one part.
func keepPart(workflow.Context, parcel) error { return nil }

// send wraps data, and stores it in parts if it is large.
func (c *Client) send(ctx context.Context, run string, data []byte) (parcel, error) {
	whole := wrap(data)
	if len(whole.Gzip) <= maxInline {
		return whole, nil
	}
	var parts []string
	for part := range slices.Chunk(whole.Gzip, maxPayload) {
		options := client.StartWorkflowOptions{
			ID: fmt.Sprintf("%s/part/%.12x", run, sha256.Sum256(part)), TaskQueue: commonQueue, WorkflowExecutionTimeout: time.Hour,
		}
		if _, err := c.temporal.ExecuteWorkflow(ctx, options, partWorkflow, parcel{Gzip: part}); err != nil {
			return parcel{}, fmt.Errorf("store a part: %w", err)
		}
		parts = append(parts, options.ID)
	}
	return parcel{Parts: parts}, nil
}

// open returns all of a parcel's bytes, or an error: gzip's checksum covers them.
func (c *Client) open(ctx context.Context, p parcel) ([]byte, error) {
	pieces := []io.Reader{bytes.NewReader(p.Gzip)}
	for _, id := range p.Parts {
		history := c.temporal.GetWorkflowHistory(ctx, id, "", false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
		history.HasNext() // It fetches the first page, whose failure Next returns.
		started, err := history.Next()
		var part parcel
		if err == nil {
			err = converter.GetDefaultDataConverter().FromPayloads(started.GetWorkflowExecutionStartedEventAttributes().GetInput(), &part)
		}
		if err != nil {
			return nil, fmt.Errorf("fetch %s: %w", id, err)
		}
		pieces = append(pieces, bytes.NewReader(part.Gzip))
	}
	zip, err := gzip.NewReader(io.MultiReader(pieces...))
	if err != nil {
		return nil, fmt.Errorf("unpack: %w", err)
	}
	var data boundedBuffer
	if _, err := io.Copy(&data, zip); err != nil {
		return nil, fmt.Errorf("unpack: %w", err)
	}
	return data.bytes, nil
}

// A boundedBuffer refuses to grow beyond maxParcel.
type boundedBuffer struct {
	bytes []byte
	full  bool
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.full = b.full || len(b.bytes)+len(p) > maxParcel; b.full {
		return 0, errors.New("it is too large")
	}
	b.bytes = append(b.bytes, p...)
	return len(p), nil
}
