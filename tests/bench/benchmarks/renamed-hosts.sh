# shellcheck shell=bash
# 500 hosts that have a new name each day take no more memory after 40 days, and keep their history.

# shellcheck source=tests/bench/jobs.sh
source "$BENCH_PROJECT/tests/bench/jobs.sh"
rename_hosts same
