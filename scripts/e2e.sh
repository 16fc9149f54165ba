#!/bin/sh
# Runs the end-to-end tests: the real agent CLIs against the scripted model, with
# loopback as their only network. Linux only. Arguments go to `go test`:
#
#   scripts/e2e.sh -run 'TestResume/codex' -v
#
# The first run installs the pinned CLIs, a Temporal server, gh, glab, actionlint and git-lfs
# into .tools/, and the sandbox tools, a browser, Cargo and pytest with apt.
# To use CLIs that you already have, set REINS_E2E_PATH to the folders that hold them.
set -eu
cd "$(dirname "$0")/.."
PATH=$PATH:/usr/sbin:/sbin

pins='@anthropic-ai/claude-code@2.1.358
@openai/codex@0.177.4
@xai-official/grok@1.0.41
opencode-ai@1.19.5
@google/gemini-cli@0.72.0
@github/copilot@1.0.102
@qwen-code/qwen-code@0.24.4
node@22'

have() { command -v "$1" >/dev/null; }

if ! { have bwrap && have socat && have ip && have curl && have jq && have chromium && have cargo && have cc && have make && have pytest && have rg && /usr/bin/python3 -c "import pip, wheel" 2>/dev/null; }; then
	have apt-get || { echo "$0: install bubblewrap, socat, iproute2, curl, jq, ripgrep, chromium, cargo, pip and pytest first" >&2; exit 1; }
	sudo=
	[ "$(id -u)" = 0 ] || sudo=sudo
	$sudo apt-get update -qq
	$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y bubblewrap socat iproute2 curl jq ripgrep chromium cargo make python3-pytest python3-pip python3-venv
fi

if [ -z "${REINS_E2E_PATH:-}" ] && [ "$(cat .tools/pins 2>/dev/null)" != "$pins" ]; then
	have npm || { echo "$0: install Node.js and npm first" >&2; exit 1; }
	mkdir -p .tools
	# Without GROK_HOME, Grok's installer would replace the user's own copy.
	# shellcheck disable=SC2086 # One argument a package.
	GROK_HOME=$PWD/.tools/grok npm install --prefix .tools --no-save --no-package-lock --no-audit --no-fund --loglevel=error $pins
	echo "$pins" >.tools/pins
fi

for tool in temporal gh glab actionlint git-lfs; do
	have $tool || PATH=$PATH:$(scripts/install-tool.sh $tool)
done

# Unless packages are named, test those that have end-to-end tests.
case " $* " in
*" ./"*) ;;
*)
	# shellcheck disable=SC2046 # One argument a package.
	set -- $(grep -rl --include='*_test.go' --exclude-dir='.?*' '^//go:build e2e' . | sed 's|/[^/]*$||' | sort -u) "$@"
	;;
esac

# Fetch the modules while there is still a network.
go list -deps -test -tags e2e ./... >/dev/null

# The agents wait much of the time, so two tests share each core.
at_once=$(($(nproc) * 2))

home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
as_root='' as_user=''
if [ "$(id -u)" != 0 ]; then
	# Be root only to bring loopback up: the CLIs name folders in /tmp after the user's id.
	as_root=--map-root-user as_user="unshare --map-user=$(id -u) --map-group=$(id -g)"
fi
# shellcheck disable=SC2086 # These are words, or nothing.
unshare --net $as_root sh -c 'ip link set lo up && exec "$@"' sh $as_user \
	env -i HOME="$home" LANG=C.UTF-8 SHELL=/bin/bash \
	PATH="${REINS_E2E_PATH:-$PWD/.tools/node_modules/.bin}:$(go env GOROOT)/bin:$PATH" \
	GOCACHE="$(go env GOCACHE)" GOMODCACHE="$(go env GOMODCACHE)" GOFLAGS="$(go env GOFLAGS)" GOPROXY=off GOTOOLCHAIN=local \
	go test -tags e2e -count=1 -timeout=40m -parallel="$at_once" "$@"
