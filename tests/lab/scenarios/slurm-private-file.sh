# shellcheck shell=bash
# Jobs put a link in place of their output. Only the one whose user can read the file gets its text.
# lab: slurm
# variants: agent epilog agent-24.11 epilog-24.11
# deadline: 240

start_site
# make_file PATH MODE HOST
make_file() {
    echo "srun: error: $3: task 0: Segmentation fault" | install -D -m "$2" /dev/stdin "$1"
}
make_file "$TMPDIR/private" 640 hidden1
make_file "$TMPDIR/closed/file" 644 hidden2
chmod 700 "$TMPDIR/closed"
make_file "$TMPDIR/public" 644 shown
mkfifo -m 666 "$TMPDIR/pipe"

link_to() {
    submit --wrap "ln -sf $TMPDIR/$1 slurm-\$SLURM_JOB_ID.out; sleep 6; exit 1"
}
refused=("$(link_to private)" "$(link_to closed/file)" "$(link_to pipe)")
allowed=$(link_to public)

expect_diagnosis "$allowed" "a link to a file that the user can read is followed" 'any(.errors[]; .host == "shown")'
for job in "${refused[@]}"; do
    await_state "$job" FAILED
    expect "job $job is reported" "/jobs/$job" '.exit_code == 1'
    expect_diagnosis "$job" "job $job has no errors, and says that its output is missing" \
        '.errors == [] and any(.missing[]; test("output.*(was not read: (Permission|it is not a regular)|none was uploaded)"))'
done

# The first search shows that the second would find a leak.
kept=("$TMPDIR"/fabricwatch.db* "$LAB_OUT"/*.log)
[[ $LAB_VARIANT != agent ]] || kept+=("$TMPDIR/agent-head")
grep -rqa 'shown: task' "${kept[@]}" || fail "the public file's text is kept"
! grep -ral 'hidden[12]' "${kept[@]}" || fail "no private text is in the database, the spool or a log"
echo "ok: no private text is in the database, the spool or a log"
