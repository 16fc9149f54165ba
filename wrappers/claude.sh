#!/bin/sh
# See spec/WRAPPER-CONTRACT.md.
exec "${REINS_BIN:-reins}" wrap claude --shim "$0" "$@"
