#!/bin/sh
# Installs the Temporal CLI, which holds the development server, into
# .tools/temporal, and prints the folder to put on PATH.
set -eu
cd "$(dirname "$0")/.."

version=1.7.0
prefix=$PWD/.tools/temporal

if ! ls "$prefix/conda-meta/temporalio-cli-$version-"*.json >/dev/null 2>&1 || [ ! -x "$prefix/bin/temporal" ]; then
	if ! command -v micromamba >/dev/null; then
		echo "$0: micromamba is missing. Install it (brew install micromamba, or see" >&2
		echo "\"Micromamba Installation\" in the mamba manual), or put the temporal CLI on PATH yourself." >&2
		exit 1
	fi
	rm -rf "$prefix"
	micromamba create --quiet --yes --prefix "$prefix" --override-channels -c conda-forge "temporalio-cli=$version" >&2
fi
echo "$prefix/bin"
