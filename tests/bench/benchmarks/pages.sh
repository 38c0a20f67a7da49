# shellcheck shell=bash disable=SC2154
# Each page answers in under 300 ms and 1 MB, with 12,852 links and a day of history.

start_server
"$BENCH_BIN/fabricwatch-sim" large --history 24h --keep-reporting --server "$url" >truth.json &
simulator=$!

is_judged() {
    get 'api/v1/jobs?limit=1000' jobs.json >/dev/null
    jq -e '.total > 200 and all(.items[]; .verdict)' jobs.json >/dev/null
}

until [[ -s truth.json ]] && is_judged; do
    kill -0 "$simulator"
    ((SECONDS < 1800)) || { echo "  the history was not loaded and judged within 30 minutes" && exit 1; }
    sleep 2
done
echo "  loaded and judged $(jq .total jobs.json) jobs in $SECONDS s"

job=$(jq -r .job truth.json)
old_job=$(jq -r '.items[] | select(.name == "ocean-model").id' jobs.json)
switch=$(jq -r '.culprit.ends[0].node' truth.json)
get 'api/v1/links?limit=1' links.json >/dev/null
check "the server knows 12,852 links" jq -e '.total == 12852' links.json
get 'api/v1/links?health=degraded' degraded.json >/dev/null
check "the bad cables and the line card are degraded" jq -e '.total >= 12' degraded.json
link=$(jq -r '.items[0].id' degraded.json)

pages=('' "jobs/$job" "jobs/$old_job" jobs 'jobs?verdict=fabric' cables cables.csv diagnose
    "links/$link?range=24h" 'hosts/big1501?range=24h' "switches/$switch?range=24h"
    'search?q=user' 'search?q=big%5B1000-1999%5D' 'search?q=leaf')
for view in time switches tiers; do
    pages+=("fabric?view=$view" "fabric?view=$view&job=$job")
    for layer in errors flaps congestion traffic qp; do
        pages+=("fabric?view=$view&layer=$layer&range=24h")
    done
done

# The simulator goes on reporting, so the server takes in readings meanwhile, as at a real site.
for page in "${pages[@]}"; do
    first=$(get "$page" page.out)
    warm=$(for _ in 1 2 3 4 5; do get "$page" page.out; done | median)
    at_most "/$page, seconds for the first request" "$first" 0.3
    at_most "/$page, seconds, the median of five more" "$warm" 0.3
    at_most "/$page, bytes" "$(wc -c <page.out)" 1000000
done
