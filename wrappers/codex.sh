#!/bin/sh
# See spec/WRAPPER-CONTRACT.md.
exec "${REINS_BIN:-reins}" wrap codex --shim "$0" "$@"
