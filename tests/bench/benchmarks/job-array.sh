# shellcheck shell=bash disable=SC2154
# A job that a cable kills just after 20,000 tasks of an array have failed pages within 5 s. The tasks cost little.

# shellcheck source=tests/bench/jobs.sh
source "$BENCH_PROJECT/tests/bench/jobs.sh"
start_paging_server bench
step many_failures 20000 array

at_most "seconds until the page" "$(figure paged)" 5
check "every task is reviewed" test "$(figure reviewed)" -eq 20000
at_most "CPU seconds to store and review the tasks" "$(figure cpu)" 10
echo "  with their second review: $(figure cpu_with_second_review)"
