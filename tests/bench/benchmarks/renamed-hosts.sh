# shellcheck shell=bash disable=SC2154
# 500 hosts of eight ports that had a new name on each of 40 days take the memory of 500, and keep their history.
# GUIDS is `same` or `new`, to try only one.

# shellcheck source=tests/bench/jobs.sh
source "$BENCH_PROJECT/tests/bench/jobs.sh"
start_server one-day
step renamed_hosts 500 1 same
one_day=$(resident_mib_of "$server")
kill "$server"

has_500_hosts() { (($(total 'hosts?limit=1') == 500)); }
for guids in ${GUIDS:-same new}; do
    start_server "$guids"
    step renamed_hosts 500 40 "$guids"
    check "with $guids GUIDs, 500 hosts are listed" wait_until 20 has_500_hosts
    check "  with $(total 'links?limit=1') links, all observed" test "$(total 'links?health=unobserved&limit=1')" -eq 0
    at_most "  MiB, where one day's hosts take $one_day" "$(resident_mib_of "$server")" $((one_day + 100))
    kill "$server"
    wait "$server" || true
    start_server "$guids"
    at_most "  MiB after a restart" "$(resident_mib_of "$server")" $((one_day + 30))
    at_most "  seconds to diagnose a job of 20 days ago" "$(get api/v1/jobs/7/diagnosis diagnosis.json)" 1
    check "  which blames its link" jq -e '.verdict == "fabric" and .suspects[0].ends[0].node == "cloud-20-1"' diagnosis.json
    at_most "  seconds for that host's page" "$(get 'hosts/cloud-20-1?range=30d' host.html)" 1
    check "  which has its errors" grep -q 4,321 host.html
    kill "$server"
done
