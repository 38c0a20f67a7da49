# shellcheck shell=bash
# shellcheck disable=SC2016,SC2154
# A user with no token gets their own verdict, by MUNGE, and not another's. It is in the job's AdminComment too.
# lab: slurm
# variants: agent-24.11
# deadline: 400

socket=$TMPDIR/slurm/munge.sock
printf '[munge]\nsocket = "%s"\n[fence]\nadmin_comment = true\n' "$socket" >"$TMPDIR/config.toml"
export FABRICWATCH_CONFIG=$TMPDIR/config.toml
start_site
start_fence --slurm
install "$LAB_BIN/fabricwatch" "$work_dir"
why() { as_user ./fabricwatch why --server "$server_url" --munge-socket "$socket" "$@"; }

own=$(submit --wrap 'sleep 2; srun sh -c "kill -SEGV \$\$"')
scontrol update "JobId=$own" AdminComment=billed
other=$(sbatch --parsable --job-name secret --output "$TMPDIR/other.out" --wrap 'exit 3')
expect_diagnosis "$own" "the user's job is judged" '.verdict == "application"'
expect "and root's is known" "/jobs/$other" '.state == "failed"'
prints "the user is told that it was their program" '^Was it your program\? (Yes|Probably)' why "$own"
prints "and nothing of another's job" "no job \"$other\" of yours" why "$other"

status_with() { curl --silent --output /dev/null --write-out '%{http_code}' --header "Authorization: Bearer $1" "$server_url/api/v1$2"; }
credential=$(as_user munge --socket "$socket" --string fabricwatch)
prints "a credential works" 200 status_with "$credential" /jobs
prints "once" 401 status_with "$credential" /jobs
prints "one that was made for another service does not" 401 status_with "$(munge --socket "$socket" --no-input)" /jobs
prints "root's shows no link" 403 status_with "$(munge --socket "$socket" --string fabricwatch)" /links

has_comment() { { scontrol show job "$own" && sacct --jobs "$own" --parsable --format AdminComment; } 2>&1 | grep 'billed fabricwatch: application'; }
holds "the verdict follows the site's own AdminComment" eventually 60 has_comment
