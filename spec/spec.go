// Package spec holds the published JSON Schemas of what reins reads and writes.
package spec

import "embed"

// Files holds each schema under its file name, such as events.schema.json.
//
//go:embed *.json
var Files embed.FS
