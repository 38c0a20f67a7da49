# shellcheck shell=bash
# Assertions. Each prints one line, and the first that does not hold ends the scenario.

fail() {
    printf 'not ok: %s\n' "$1" >&2
    printf '%s\n' "${@:2}" >&2
    exit 1
}

# eventually SECONDS COMMAND...
eventually() {
    local deadline=$((SECONDS + $1))
    until "${@:2}"; do
        ((SECONDS < deadline)) || return 1
        sleep 1
    done
}

answer_meets() {
    api GET "$1" >"$TMPDIR/answer" 2>&1 && jq --exit-status "$2" "$TMPDIR/answer" >/dev/null
}

# [PATIENCE=SECONDS] expect CLAIM ROUTE JQ_CONDITION: the answer of /api/v1/ROUTE comes to meet the condition.
expect() {
    eventually "${PATIENCE:-30}" answer_meets "$2" "$3" || fail "$1" "GET $2 does not meet: $3" "$(<"$TMPDIR/answer")"
    echo "ok: $1"
}

# expect_output ID REGEX: the job comes to print such a line, which shows that the lab staged what it meant to.
expect_output() {
    eventually 180 grep -qsE "$2" "$(job_log "$1")" || fail "job $1 prints '$2'" "$(tail -n 30 "$(job_log "$1")")"
    echo "ok: job $1 prints '$2'"
}

# expect_diagnosis ID CLAIM JQ_CONDITION
expect_diagnosis() {
    expect "$2" "/jobs/$1/diagnosis" "$3"
    cp "$TMPDIR/answer" "$LAB_OUT/job-$1.diagnosis.json"
}

# holds CLAIM COMMAND...
holds() {
    "${@:2}" >"$TMPDIR/said" 2>&1 || fail "$1" "$(<"$TMPDIR/said")"
    echo "ok: $1"
}

# prints CLAIM REGEX COMMAND...: whatever its exit status.
prints() {
    "${@:3}" >"$TMPDIR/said" 2>&1 || true
    grep -qE -- "$2" "$TMPDIR/said" || fail "$1" "$(<"$TMPDIR/said")"
    echo "ok: $1"
}
