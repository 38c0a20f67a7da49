# shellcheck shell=bash
# The commands that a diagnosis prints, to be run as printed.

# step_in WORDS: of the diagnosis on standard input, the first command that holds the words.
step_in() {
    jq --exit-status --raw-output --arg words "$1" 'first(.next_steps[].command // empty | select(contains($words)))' ||
        fail "a next step holds '$1'"
}

# step_for LOG_LINE WORDS
step_for() {
    { "$LAB_BIN/fabricwatch" diagnose --json <<<"$1" || true; } | step_in "$2"
}
