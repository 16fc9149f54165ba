#!/usr/bin/env bash
# Checks wrappers/grok.sh against spec/WRAPPER-CONTRACT.md, with a mock Grok.
# It needs bash and coreutils, and Go unless REINS_BIN names a built reins.
# shellcheck disable=SC2016 # The mock and the environment files expand their own text.
set -u

repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
top=$(cd "$(mktemp -d)" && pwd -P) || exit 1
trap 'rm -rf "$top"' EXIT
reins=${REINS_BIN:-$top/reins}
if [[ -z ${REINS_BIN:-} ]]; then
	(cd "$repo" && go build -buildvcs=false -o "$reins" ./cmd/reins) || exit 1
fi
reins=$(command -v "$reins") || { echo "REINS_BIN is not a program" >&2; exit 1; }
[[ $reins == /* ]] || reins=$PWD/$reins

# The mock records each call in $MOCK, and runs $ON_VERSION, $ON_DASH_VERSION,
# $ON_MODELS or $ON_RUN if the case has set it.
cat >"$top/grok" <<'MOCK'
#!/usr/bin/env bash
text() { printf '{"type":"text","data":"%s"}\n' "$1"; }
end() { printf '{"type":"end","stopReason":"end_turn"%s}\n' "${1-,\"sessionId\":\"s-1\"}"; }
fail() { printf '{"type":"error","message":"%s"}\n' "$1"; exit 1; }
hang() { sleep 600 & echo $! >"$MOCK/child"; echo $$ >"$MOCK/pid"; wait; }
echo "$1" >>"$MOCK/calls"
case $1 in
version) eval "${ON_VERSION:-echo 'grok 9.9.9 (mock)'}" ;;
--version) eval "${ON_DASH_VERSION:-echo 'grok 8.8.8'}" ;;
models) eval "${ON_MODELS:-printf 'Models:\n  * one (default)\n  - two'}" ;;
*)
	printf '[%s]' "$@" >"$MOCK/args"
	eval "${ON_RUN:-text hello; end}"
	;;
esac
MOCK
chmod +x "$top/grok"

passed=0 failed=0 cases=0

# begin NAME starts a case with folders of its own. It may add to vars, and change shim.
begin() {
	name=$1 dir=$top/$((++cases))
	mkdir -p "$dir"/{ws,root,home,tmp,mock}
	shim=$repo/wrappers/grok.sh
	vars=("PATH=$PATH" "HOME=$dir/home" "TMPDIR=$dir/tmp" "MOCK=$dir/mock" "REPO_ROOT=$dir/root" "REINS_BIN=$reins" "_GROK_ENGINE_BIN=$top/grok")
	task=(--workspace "$dir/ws" --trust 'do it' --task-slug job --model m-1)
}

# launch ARGS... becomes the shim, and call ARGS... runs it to its end.
launch() { cd "$dir" && exec env -i "${vars[@]}" "$shim" "$@"; }
call() {
	(launch "$@") >"$dir/out" 2>"$dir/err"
	collect $?
}
collect() {
	code=$1 out=$(<"$dir/out") status=$(tail -n 1 "$dir/out")
	usage=$(tail -n 2 "$dir/out" | head -n 1) error=$(tail -n 3 "$dir/out" | head -n 1)
}

# check WHAT COMMAND... counts one check.
check() {
	local what=$1
	shift
	if "$@"; then
		passed=$((passed + 1))
	else
		failed=$((failed + 1))
		printf 'FAIL %s: %s\n' "$name" "$what"
		printf '  %.600s\n' "$@" "stderr: $(cat "$dir/err" 2>&1)"
	fi
}
is() { [[ $1 == "$2" ]]; }
has() { [[ $1 == *"$2"* ]]; }
lacks() { [[ $1 != *"$2"* ]]; }
count() { echo $#; }
mock() { cat "$dir/mock/$1" 2>/dev/null; }
await() { for _ in {1..600}; do [[ -s $1 ]] && return; sleep 0.05; done; }
gone() { [[ -n $1 ]] && ! kill -0 "$1" 2>/dev/null; }
no_process_left() {
	check 'the process is gone' gone "$(mock pid)"
	check 'its child is gone' gone "$(mock child)"
}
undispatched() { check 'nothing is dispatched' is "$(mock args)" ''; }

unknown='{"kind":"usage","unknown":true,"model":"m-1"}'
succeeds() {
	check 'exit code' is "$code" 0
	check 'usage line' is "$usage" "$unknown"
	check 'status line' is "$status" '{"ok":true,"detail":"grok completed","session_id":"s-1"}'
}
# fails CODE KIND [WORDS] checks the three closing lines.
fails() {
	check 'exit code' is "$code" "$1"
	check 'error line' has "$error" "{\"kind\":\"error\",\"errorKind\":\"$2\",\"message\":\""
	check 'message' has "$error" "${3-}"
	check 'usage line' has "$usage" '{"kind":"usage","unknown":true,"model":"'
	check 'status line' has "$status" '{"ok":false,"detail":"'
}
dispatch() { echo "[-m][m-1][--cwd][$dir/ws][--output-format][streaming-json][--always-approve]"; }

## Dispatch

begin success
vars+=('ON_RUN=cat >"$MOCK/stdin"; text hello; end')
call "${task[@]}" --workspace ws <<<'not for the engine'
succeeds
check 'the stream comes first' is "$(head -n 2 "$dir/out")" $'{"type":"text","data":"hello"}\n{"type":"end","stopReason":"end_turn","sessionId":"s-1"}'
check 'four lines' is $(($(wc -l <"$dir/out"))) 4
check 'arguments' is "$(mock args)" "[-p][do it]$(dispatch)"
check 'one preflight' is "$(mock calls)" $'version\n-p'
check 'no input' is "$(mock stdin)" ''
check 'the log has the arguments' has "$(cat "$dir"/root/tmp/logs/job-*.log)" "$top/grok -p \"do it\" -m m-1 --cwd $dir/ws --output-format streaming-json --always-approve"
check 'the raw stream' is "$(cat "$dir"/root/tmp/logs/job-*.jsonl)" "$(head -n 2 "$dir/out")"
for file in "$dir"/root/tmp/logs/*; do check 'a private log' has "$(ls -l "$file")" '-rw-------'; done
check 'it replays' is "$("$reins" replay --quiet --dialect grok "$dir/out")" hello
check 'it is a job' has "$(env -i "${vars[@]}" "$reins" jobs show last --output json)" '"s-1"'

for session in old-id last; do
	begin "resume $session"
	mkdir -p "$dir/home/.grok/sessions"
	call "${task[@]}" --resume "$session"
	succeeds
	check 'arguments' is "$(mock args)" "[-p][do it]$(dispatch)[--resume][$session]"
done

begin 'no id in the end frame'
vars+=('ON_RUN=text hello; end ""')
call "${task[@]}" --resume old-id
check 'status line' is "$status" '{"ok":true,"detail":"grok completed"}'

begin 'a session that Grok would look for in a browser'
vars+=('ON_RUN=sleep 600 & echo $! >"$MOCK/child"; echo $$ >"$MOCK/pid"; echo "Session x not found locally" >&2; wait')
call "${task[@]}" --resume x
fails 3 unknown_session
no_process_left

for prompt in '- a list' --help; do
	begin "the prompt $prompt"
	call "${task[@]}" --trust "$prompt"
	check 'arguments' is "$(mock args)" "[--single=$prompt]$(dispatch)"
done

begin 'a prompt that looks like shell'
call "${task[@]}" --trust=$'$(touch x) "a" \\ *\nb=c'
check 'arguments' is "$(mock args)" $'[-p][$(touch x) "a" \\ *\nb=c]'"$(dispatch)"

begin totals
vars+=('ON_RUN=end ",\"usage\":{\"input_tokens\":7,\"output_tokens\":3},\"total_cost_usd\":0.5"')
call "${task[@]}"
check 'usage line' has "$usage" '{"kind":"usage","unknown":false,"model":"m-1","usage":{"cost_usd":0.5,"input_tokens":7,'

begin 'found on PATH, through a link'
mkdir -p "$dir"/{bin,copy/wrappers}
cp "$shim" "$dir/copy/wrappers/"
ln -s "$dir/copy/wrappers/grok.sh" "$dir/bin/shim"
ln -s "$reins" "$dir/bin/reins"
ln -s "$top/grok" "$dir/bin/grok"
echo 'ON_RUN="text above; end"' >"$dir/copy/GROK.env"
echo 'exit 1' >"$dir/ws/GROK.env"
shim=$dir/bin/shim vars+=("PATH=$dir/bin:$PATH" REINS_BIN= _GROK_ENGINE_BIN= REPO_ROOT=)
call "${task[@]}"
succeeds
check 'REPO_ROOT is above the shim' has "$(cat "$dir"/copy/tmp/logs/*.jsonl)" above

## Exit codes

for flag in --workspace --trust --task-slug --model; do
	begin "no $flag"
	args=()
	for i in 0 2 4 6; do [[ ${task[i]} == "$flag" ]] || args+=("${task[@]:i:2}"); done
	call "${args[@]}"
	fails 2 usage "$flag is required"
	check 'the engine is not run' is "$(mock calls)" ''
done
for wrong in --nonsense stray '--timeout 0' '--timeout soon' --resume '--workspace missing' '--health --list-models'; do
	begin "wrong: $wrong"
	# shellcheck disable=SC2086 # A flag and its value.
	call "${task[@]}" $wrong
	fails 2 usage "${wrong%% *}"
	check 'usage line' is "$usage" "$unknown"
done

while IFS='|' read -r exit kind script; do
	begin "$script"
	vars+=("ON_RUN=$script")
	call "${task[@]}"
	fails "$exit" "$kind"
done <<'CASES'
75|quota|fail 'Rate limit exceeded'
75|quota|fail 'Your credit balance is too low'
75|unavailable|fail 'API error (status 503 Service Unavailable)'
3|auth|echo 'Not signed in' >&2; exit 1
3|agent_error|text hello; exit 9
3|incomplete|text hello
3|incomplete|printf '{"type":"text","da'
CASES

begin 'a reset time'
vars+=('ON_RUN=fail "Usage limit reached. Try again in 2 hours."')
call "${task[@]}"
fails 75 quota '"retry_at":"2'

begin 'a failure with a session'
vars+=('ON_RUN=end; exit 1')
call "${task[@]}"
check 'status line' has "$status" '"session_id":"s-1"}'

begin deadline
vars+=('ON_RUN=trap "" TERM; hang')
call "${task[@]}" --timeout 2
fails 124 timeout
no_process_left

while read -r signal exit during; do
	begin "$signal during $during"
	if [[ $during == file ]]; then
		echo 'sleep 600 & echo $! >"$MOCK/child"; echo $$ >"$MOCK/pid"; wait' >"$dir/root/GROK.env"
	else
		vars+=("$during=hang")
	fi
	launch "${task[@]}" >"$dir/out" 2>"$dir/err" &
	await "$dir/mock/pid"
	kill -s "$signal" $!
	wait $!
	collect $?
	fails "$exit" cancelled
	no_process_left
done <<'CASES'
TERM 143 ON_RUN
INT 130 ON_RUN
TERM 143 ON_VERSION
TERM 143 file
CASES

## Preflight, health and models

begin 'only --version works'
vars+=('ON_VERSION=exit 2')
call --health
check 'health' is "$code $out" '0 {"ok":true,"version":"grok 8.8.8"}'

begin health
call --health
check 'health' is "$code $out" '0 {"ok":true,"version":"grok 9.9.9 (mock)"}'

begin 'no version'
vars+=('ON_VERSION=exit 2' 'ON_DASH_VERSION=echo broken >&2; exit 1')
call "${task[@]}"
fails 3 start_failed broken
undispatched
call --health
check 'health' has "$code $out" '3 {"ok":false,"detail":"'

begin 'a preflight that hangs'
vars+=('ON_VERSION=hang' 'ON_DASH_VERSION=exit 1')
call "${task[@]}" --timeout 1
fails 3 start_failed
no_process_left

begin 'no binary'
vars+=("_GROK_ENGINE_BIN=$dir/missing")
call "${task[@]}"
fails 3 not_installed "$dir/missing"

begin models
call --list-models
check 'the list, unchanged' is "$code $(cat "$dir/out" && echo .)" $'0 Models:\n  * one (default)\n  - two.'
vars+=('ON_MODELS=exit 1')
call --list-models
fails 3 start_failed

## Environment files

# sees NAME... makes the mock save those variables.
sees() { vars+=("ON_RUN=for v in $*; do printf '[%s]' \"\${!v-unset}\"; done >\"\$MOCK/seen\"; end"); }

begin 'the first file that exists'
sees FROM ALSO
mkdir -p "$dir/home/.claude/workflows/lib"
printf 'FROM=home\nALSO=1\n' >"$dir/home/.claude/workflows/lib/GROK.env"
vars+=(_GROK_ENV=named.env)
call "${task[@]}"
check 'home' is "$(mock seen)" '[home][1]'
echo FROM=root >"$dir/root/GROK.env"
call "${task[@]}"
check 'REPO_ROOT' is "$(mock seen)" '[root][unset]'
echo FROM=named >"$dir/named.env"
call "${task[@]}"
check '_GROK_ENV' is "$(mock seen)" '[named][unset]'

clean='# a comment

export A="two  words"
B=${MISSING:-default}/$(echo sub)
C='\''$literal'\''
D=$(dirname "${BASH_SOURCE[0]}")
unset E
echo chatter
'
for form in clean CRLF CR BOM; do
	begin "a $form file"
	sees A B C D E
	vars+=(E=set)
	case $form in
	clean) printf %s "$clean" ;;
	CRLF) printf %s "${clean//$'\n'/$'\r\n'}" ;;
	CR) printf %s "${clean//$'\n'/$'\r'}" ;;
	BOM) printf '\xef\xbb\xbf%s' "$clean" ;;
	esac >"$dir/root/GROK.env"
	call "${task[@]}"
	succeeds
	check 'variables' is "$(mock seen)" "[two  words][default/sub][\$literal][$dir/root][unset]"
	check 'its output is kept apart' lacks "$out" chatter
done

while IFS='|' read -r words text; do
	begin "a file with $text"
	printf 'A=1\r\n%s\r\n' "$text" >"$dir/root/GROK.env"
	call "${task[@]}" --timeout 1
	fails 3 start_failed "GROK.env failed: $words"
	check 'no secret is shown' lacks "$out$(<"$dir/err")" open-sesame-42
	undispatched
done <<'CASES'
line 2: syntax error|MY_TOKEN=open-sesame-42 )
line 2: unexpected EOF|B="open
line 2: [masked]: command not found|MY_TOKEN= open-sesame-42
exit 1|false
exit 7|exit 7
it exits the shell|exit 0
no answer|sleep 600
CASES

begin 'secrets'
echo 'XAI_API_KEY=open-sesame-42' >"$dir/root/GROK.env"
vars+=('ON_RUN=echo "$XAI_API_KEY" >"$MOCK/seen"; text "$XAI_API_KEY"; fail "bad $XAI_API_KEY"' "HARNESS_TRANSCRIPT_PATH=$dir/transcript")
call "${task[@]}" --trust 'use open-sesame-42'
check 'the engine has it' is "$(mock seen)" open-sesame-42
check 'it is marked' has "$out" '"data":"[masked]"'
check 'no sink has it' lacks "$(cat "$dir"/{out,err,transcript} "$dir"/root/tmp/logs/*)" open-sesame-42

## Logs, the transcript and readers

begin 'hostile slugs'
call "${task[@]}" --task-slug '../../a b/$(x)é'
succeeds
check 'it stays in the folder' is "$(cd "$dir/root/tmp/logs" && count ______a_b___x__-*)" 2
call "${task[@]}" --task-slug "$(printf 'x%.0s' {1..5000})"
succeeds
check 'a long one is cut' is "$(cd "$dir/root/tmp/logs" && count xxxx*)" 2

begin 'one slug, at once'
for i in 1 2 3; do launch "${task[@]}" >"$dir/out$i" 2>"$dir/err" & done
wait
check 'all succeed' is "$(tail -qn 1 "$dir"/out? | uniq)" '{"ok":true,"detail":"grok completed","session_id":"s-1"}'
check 'six files' is "$(count "$dir"/root/tmp/logs/job-*)" 6

begin 'a workspace that stays busy'
(vars+=(ON_RUN=hang) && launch "${task[@]}") >/dev/null 2>&1 &
await "$dir/mock/pid"
call "${task[@]}" --timeout 1
fails 3 busy
kill $! && wait $!

begin 'no room under REPO_ROOT'
touch "$dir/root/tmp"
call "${task[@]}"
succeeds
check 'logs under TMPDIR' is "$(count "$dir"/tmp/*/job-*)" 2

begin transcript
echo earlier >"$dir/transcript"
vars+=("HARNESS_TRANSCRIPT_PATH=$dir/transcript" 'ON_RUN=text hello; until [[ -e $MOCK/go ]]; do sleep 0.05; done; end')
launch "${task[@]}" >"$dir/out" 2>"$dir/err" &
await "$dir/out"
for _ in {1..200}; do has "$(<"$dir/transcript")" hello || sleep 0.05; done
check 'both are live' is "$(cat "$dir/out" "$dir/transcript")" $'{"type":"text","data":"hello"}\nearlier\n{"type":"text","data":"hello"}'
touch "$dir/mock/go"
wait $!
check 'it is appended' is "$(<"$dir/transcript")" "earlier"$'\n'"$(<"$dir/out")"
vars+=("HARNESS_TRANSCRIPT_PATH=$dir")
call "${task[@]}"
succeeds

flood='ON_RUN=line=$(printf %0999d 0); for _ in {1..3000}; do text "$line"; done; end; echo done >"$MOCK/done"'
begin 'a slow reader'
vars+=("$flood")
(launch "${task[@]}") 2>"$dir/err" | { await "$dir/mock/done"; mock 'done' >"$dir/first"; cat >"$dir/out"; }
collect "${PIPESTATUS[0]}"
succeeds
check 'the engine did not wait for it' is "$(<"$dir/first")" 'done'
check 'nothing is lost' is $(($(wc -l <"$dir/out"))) 3003

begin 'a closed reader'
vars+=("$flood")
(launch "${task[@]}") 2>"$dir/err" | true
check 'the run ends well' is "${PIPESTATUS[0]} $(mock 'done')" '0 done'

echo "$passed passed, $failed failed"
((failed == 0))
