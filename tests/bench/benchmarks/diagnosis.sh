# shellcheck shell=bash disable=SC2154
# Diagnosing a job on 1,000 hosts, in a fabric of 12,852 links, takes under a second.

start_server
"$BENCH_BIN/fabricwatch-sim" large --server "$url" >truth.json
job=$(jq -r .job truth.json)
# The first request also waits for the server to take in the backlog that was just sent.
get "api/v1/jobs/$job/diagnosis" diagnosis.json >/dev/null
for _ in 1 2 3 4 5; do
    get "api/v1/jobs/$job/diagnosis" diagnosis.json
done | sort -g >seconds
get 'api/v1/links?limit=1' links.json >/dev/null

check "the server knows 12,852 links" jq -e '.total == 12852' links.json
# shellcheck disable=SC2016
check "the faulty link is the first suspect" jq -e --slurpfile truth truth.json \
    '.verdict == "fabric" and (.suspects[0].ends | sort) == ($truth[0].culprit.ends | sort)' diagnosis.json
at_most "seconds for a diagnosis, the median of five" "$(sed -n 3p seconds)" 1
