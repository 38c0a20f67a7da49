# shellcheck shell=bash
# A torchrun job of each fault gets its culprit on its page, from the output and dumps that fabricwatch finds itself.
# lab: torch
# variants: agent epilog
# deadline: 900

start_site
install_torch

has_ended() { is_in_state "$1" COMPLETED || is_in_state "$1" FAILED; }

for case in hang:3 mismatch:0 slow:1 size:2 raise:1 kill:3 none:0; do
    fault=${case%:*} rank=${case#*:}
    job=$(submit_training "$fault" "$rank")
    eventually 180 has_ended "$job" || fail "the $fault job ends" "$(scontrol show job "$job")"
    # shellcheck disable=SC2154
    cp -r "$work_dir/slurm-$job.out" "$work_dir/runs/$fault" "$LAB_OUT"
    if [[ $fault == none ]]; then
        expect_diagnosis "$job" "a healthy job's dumps blame nobody" '.verdict == "no_fault_found" and .line_up.source == "dumps"'
        continue
    fi
    expect_diagnosis "$job" "$fault: rank $rank is the first suspect, and the job's own dumps were found" \
        "first(.suspects[] | select(.kind == \"rank\")).name == \"$rank\" and (.line_up.origin.place | endswith(\"runs/$fault\"))"
    # shellcheck disable=SC2154
    prints "$fault: its page names it" "[Rr]ank $rank\\b" \
        curl --silent --header "Authorization: Bearer $read_token" "$server_url/jobs/$job"
done
