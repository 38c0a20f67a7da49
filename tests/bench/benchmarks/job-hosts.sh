# shellcheck shell=bash disable=SC2154
# A job of a million hosts is refused at once, and one of as many as are allowed takes under 200 MiB.

# shellcheck source=tests/bench/load.sh
source "$BENCH_PROJECT/tests/bench/load.sh"
start_server

# report_job NODES: prints the status and the seconds.
report_job() {
    echo "{\"nodes\": \"$1\", \"started\": \"$(date -u -d '1 hour ago' +%FT%TZ)\", \"ended\": \"$(date -u +%FT%TZ)\", \"exit_code\": 1}" |
        curl --silent --noproxy '*' --max-time 100 --output answer --write-out '%{http_code} %{time_total}\n' --header Expect: \
            --header "Authorization: Bearer $FABRICWATCH_TOKEN" --request PUT --data-binary @- "$url/api/v1/jobs/7"
}

for nodes in 'n[1-1000000]' "$(seq --format 'n%.0f' --separator , 1000000)"; do
    read -r status seconds < <(report_job "$nodes")
    check "a million hosts in ${#nodes} bytes are refused with the limit" grep -q '^4.*more than 100000 hosts' <<<"$status $(<answer)"
    at_most "  seconds" "$seconds" 1
done
at_most "MiB at the peak" "$(peak_mib_of "$server")" 200

kill "$server"
start_server allowed
read -r status seconds < <(report_job 'n[1-100000]')
check "100,000 hosts are taken, in $seconds s" test "$status" -lt 300
echo "  seconds for its diagnosis and its page: $(get api/v1/jobs/7/diagnosis diagnosis.json) and $(get jobs/7 page.html)"
is_reviewed() { get api/v1/jobs jobs.json && jq -e '.items[0].verdict' jobs.json; }
check "it is reviewed" wait_until 60 is_reviewed
at_most "MiB at the peak" "$(peak_mib_of "$server")" 200
