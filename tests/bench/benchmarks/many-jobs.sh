# shellcheck shell=bash disable=SC2154
# A job that a cable kills just after 20,000 separate jobs of two hosts have failed pages within 5 s.

# shellcheck source=tests/bench/jobs.sh
source "$BENCH_PROJECT/tests/bench/jobs.sh"
start_paging_server bench
step many_failures 20000 separate

at_most "seconds until the page" "$(figure paged)" 5
check "every job is reviewed" test "$(figure reviewed)" -eq 20000
echo "  CPU seconds to store and review the jobs: $(figure cpu), and $(figure cpu_with_second_review) with their second review"
