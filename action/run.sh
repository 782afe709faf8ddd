#!/usr/bin/env bash
# Runs mcprove with the Action's inputs, sets the outputs, and exits as mcprove did.
set -euo pipefail
# shellcheck source=action/common.sh
source "$GITHUB_ACTION_PATH/action/common.sh"

# is_true NAME VALUE. A misspelt value must not turn a gate off.
is_true() {
  case $2 in
    true | True | TRUE) return 0 ;;
    false | False | FALSE | '') return 1 ;;
    *) fail "The input $1 must be true or false, not \"$2\"." ;;
  esac
}

# option NAME VALUE. Joined by `=`, so that a value may start with a dash.
option() {
  if [[ -n $2 ]]; then arguments+=("--$1=$2"); fi
}

# The lines of a top-level list in the JSON report, which is indented with one value on a line. Not every runner has jq.
list() {
  sed -n "/^  \"$1\": \\[\$/,/^  \\]/p" "$reports/report.json"
}

count() {
  list "$counted" | awk -v line="^      \"status\": \"$1\"" '$0 ~ line { n++ } END { print n + 0 }'
}

case $INPUT_COMMAND in
  test) counted=cases ;;
  compare)
    counted=cases
    [[ -n $INPUT_BASE$INPUT_BASE_REF ]] || INPUT_BASE_REF=${GITHUB_BASE_REF:+origin/$GITHUB_BASE_REF}
    [[ -n $INPUT_BASE$INPUT_BASE_REF ]] || fail "Outside a pull request, \`command: compare\` needs the input base or base-ref."
    ;;
  check)
    counted=gates
    [[ -z $INPUT_SUITE$INPUT_FIXTURE ]] || fail "The inputs suite and fixture are not for \`command: check\`."
    ;;
  *) fail "The input command must be test, check or compare, not \"$INPUT_COMMAND\"." ;;
esac
case $INPUT_BADGE in
  '' | *.json | *.svg) ;;
  *) fail "The input badge must name a .json or .svg file, not \"$INPUT_BADGE\"." ;;
esac
[[ $INPUT_ARTIFACT_NAME != *[$'\r\n']* ]] || fail "The input artifact-name must be one line."
CDPATH='' cd -- "${INPUT_WORKING_DIRECTORY:-.}" 2>/dev/null ||
  fail "The working-directory \"$INPUT_WORKING_DIRECTORY\" is no folder."

# New for each use, so that no earlier report is read or uploaded, and no two artifacts share a name.
reports=$(mktemp -d "$RUNNER_TEMP/mcprove-$INPUT_COMMAND-XXXXXXXX")
scratch=$(mktemp "$RUNNER_TEMP/mcprove-scratch-XXXXXX")
trap 'rm -f "$scratch"' EXIT
artifact=
if is_true upload "$INPUT_UPLOAD"; then artifact=${INPUT_ARTIFACT_NAME:-${reports##*/}}; fi

arguments=("$INPUT_COMMAND")
option suite "$INPUT_SUITE"
option server "$INPUT_SERVER"
option fixture "$INPUT_FIXTURE"
option base "$INPUT_BASE"
option base-ref "$INPUT_BASE_REF"
option base-build "$INPUT_BASE_BUILD"
option threshold "$INPUT_THRESHOLD"
option timeout "$INPUT_TIMEOUT"
option baseline "$INPUT_BASELINE"
if is_true fail-on-regression "$INPUT_FAIL_ON_REGRESSION"; then arguments+=(--fail-on-regression); fi
for file in junit.xml mcprove.sarif badge.json badge.svg report.html report.json; do
  option report "$reports/$file"
done
if [[ $INPUT_ARGS == *[![:space:]]* ]]; then
  # Unlike eval, xargs honours quotes but runs and expands nothing.
  printf '%s\n' "$INPUT_ARGS" | xargs printf '%s\0' >"$scratch" || fail "The input args has an unclosed quote."
  while IFS= read -r -d '' word; do arguments+=("$word"); done <"$scratch"
fi

# stderr is shown as it comes, and kept because it holds the cause when there is no report.
status=0
{ "$ACTION_BINARY" "${arguments[@]}" 2>&1 >&3 3>&- | tee "$scratch" >&2; } 3>&1 || status=$?

if [[ ! -f $reports/report.json ]]; then
  fail "mcprove exited with $status and wrote no report."$'\n'"$(tail -n 20 "$scratch")" $((status ? status : 3))
fi

passed=$(count pass) failed=$(count fail) skipped=$(count skip)
output passed "$passed"
output failed "$failed"
output skipped "$skipped"
output total $((passed + failed + skipped))
output reports "$reports"
output artifact "$artifact"

if [[ -n $INPUT_BADGE ]]; then
  mkdir -p -- "$(dirname -- "$INPUT_BADGE")"
  cp -- "$reports/badge.${INPUT_BADGE##*.}" "$INPUT_BADGE"
fi

reasons=$(list reasons | sed -n 's/^    "\(.*\)",\{0,1\}$/\1/p')
case $status in
  0) ;;
  1) annotate error "Failed: $reasons" ;;
  3) annotate error "Not tested: $reasons" ;;
  *) annotate error "mcprove exited with $status."$'\n'"$(tail -n 20 "$scratch")" ;;
esac
exit "$status"
