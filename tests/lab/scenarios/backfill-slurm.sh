# shellcheck shell=bash
# shellcheck disable=SC2016,SC2154
# Jobs end with no agent and no epilog. Accounting and their files are then moved ten days back, and backfilled.
# lab: slurm
# variants: agent-24.11
# deadline: 400

start_and_await_server
start_slurm
echo "srun: error: hidden: task 0: Segmentation fault" | install -m 600 /dev/stdin "$TMPDIR/private"
crashed=$(submit --job-name crashed --array 4 --output %x-%A_%a.log --wrap 'srun sh -c "kill -SEGV \$\$"; exit 5')
fine=$(submit --wrap 'echo done')
linked=$(submit --wrap "ln -sf $TMPDIR/private slurm-\$SLURM_JOB_ID.out; exit 1")
reused=$(submit --output shared.log --wrap 'exit 2')
have_ended() { (($(sacct --allusers --allocations --noheader --format State | grep -cE 'FAILED|COMPLETED') == $1)); }
holds "accounting has the four jobs" eventually 60 have_ended 4

back=$((10 * 86400))
mariadb --no-defaults --host 127.0.0.1 --user slurm slurm_acct_db --execute "UPDATE lab_job_table SET time_submit = time_submit - $back,
    time_eligible = time_eligible - $back, time_start = time_start - $back, time_end = time_end - $back"
touch --date '10 days ago' "$work_dir"/crashed-* "$work_dir/slurm-$fine.out" "$TMPDIR/private"
submit --wrap 'exit 3' >/dev/null
holds "another job has just ended" eventually 60 have_ended 1

backfill() { FABRICWATCH_TOKEN=$admin_token "$LAB_BIN/fabricwatch" backfill slurm --server "$server_url" "$@"; }
prints "a range without them adds none" '^Added 0 jobs' backfill --from '9d ago'
TZ=Asia/Tokyo prints "the old jobs are added" '^Added 4 jobs' backfill
cp "$TMPDIR/said" "$LAB_OUT/backfill.txt"
expect "an array's task has its name, user and end" "/jobs/${crashed}_4" \
    '.name == "crashed" and .user == "nobody" and .state == "failed" and .exit_code == 5 and .cluster == "lab"'
expect_diagnosis "$crashed" "and its output" '.verdict == "application" and ([.errors[] | select(.signal == 11)] | length) == 1'
expect_diagnosis "$linked" "a file that the user cannot read is not read" '.errors == [] and any(.missing[]; test("Permission denied"))'
expect_diagnosis "$reused" "nor is one that was written since" 'any(.missing[]; test("before or after this job"))'
grep -qa 'Segmentation fault' "$TMPDIR"/fabricwatch.db* || fail "the crashed job's text is kept"
! grep -al 'hidden: task' "$TMPDIR"/fabricwatch.db* || fail "no private text is in the database"

prints "a second run adds no job" '^Added 0 jobs .* knew 4 more' backfill
expect "the job that has just ended is left to the agent" /jobs '.total == 4'
expect_diagnosis "$crashed" "no output is added twice" '([.errors[] | select(.signal == 11)] | length) == 1'
expect "nobody is paged" /incidents '.total == 0'
