# shellcheck shell=bash
# promtool passes the rules' unit tests, and the metrics of ports with every counter that we know.
# lab: alerting
# variants: debian
# deadline: 120

rules=${deploy:?}/prometheus
promtool check rules --lint-fatal "$rules/rules.yml"
promtool test rules "$rules/rules.test.yml"
while read -r alert; do
    grep -qE "^ +alertname: $alert$" "$rules/rules.test.yml" || fail "a unit test has $alert fire"
done < <(sed -n 's/.*- alert: //p' "$rules/rules.yml")
echo "ok: each rule passes its unit tests"

start_server
expect "the server answers" /hosts '.total == 0'
FABRICWATCH_TOKEN=${agent_token:?} "$LAB_BIN/fabricwatch-sim" load --server "${server_url:?}" --nodes 4 --interval 1s \
    >"$LAB_OUT/sim.log" 2>&1 &
expect "hosts report" /ports '.total == 32'
lint_metrics || fail "the metrics are clean"
echo "ok: the metrics are clean"

every_counter=$(sed -nE 's/^ *row\("([^"]*)".*/\1/p; s/^ *by_priority!\("([^"]*)", "([^"]*)".*/\10\2/p' \
    "$LAB_ROOT"/../../core/src/model/counters/table/*.rs | jq --raw-input --null-input '[inputs | {(.): 65535}] | add')
send_readings everything 1 active "$every_counter"
expect "a port has every counter, and some are saturated" '/ports?host=everything' \
    '.items[0] | (.counters | length) > 250 and (.saturated | length) > 0'
lint_metrics || fail "every metric is clean"
echo "ok: every metric is clean"
