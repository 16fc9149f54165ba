#!/bin/sh
# install-tool.sh PROGRAM installs the pinned version of a program that the tests
# need from conda-forge into .tools/PROGRAM, and prints the folder to put on PATH.
set -eu
cd "$(dirname "$0")/.."

case ${1:-} in
temporal) package=temporalio-cli version=1.7.0 ;; # It holds the development server.
gh) package=gh version=2.102.0 ;;
glab) package=glab version=1.91.0 ;;
actionlint) package=actionlint version=1.7.12 ;;
git-lfs) package=git-lfs version=3.7.1 ;;
*) echo "usage: $0 temporal|gh|glab|actionlint|git-lfs" >&2 && exit 2 ;;
esac
prefix=$PWD/.tools/$1

if ! ls "$prefix/conda-meta/$package-$version-"*.json >/dev/null 2>&1 || [ ! -x "$prefix/bin/$1" ]; then
	if ! command -v micromamba >/dev/null; then
		echo "$0: micromamba is missing. Install it (brew install micromamba, or see" >&2
		echo "\"Micromamba Installation\" in the mamba manual), or put $1 on PATH yourself." >&2
		exit 1
	fi
	rm -rf "$prefix"
	micromamba create --quiet --yes --prefix "$prefix" --override-channels -c conda-forge "$package=$version" >&2
fi
echo "$prefix/bin"
