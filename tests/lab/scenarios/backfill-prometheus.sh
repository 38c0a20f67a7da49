# shellcheck shell=bash
# shellcheck disable=SC2016,SC2034,SC2154
# The real Prometheus holds six hours of what the real node_exporter printed, and of infiniband_exporter's series as its
# source writes them. n1's cable has errors, n2 restarts, and for an hour nothing is scraped.
# lab: alerting
# variants: debian
# deadline: 240

port=$TMPDIR/sys/class/infiniband/mlx5_0/ports/1
for file in board_id=MT_0000000223 fw_ver=20.39.1002 hca_type=MT4123 'ports/1/state=4: ACTIVE' 'ports/1/phys_state=5: LinkUp' \
    'ports/1/rate=200 Gb/sec (4X HDR)' ports/1/link_layer=InfiniBand ports/1/counters/{symbol_error=11,link_downed=0,port_xmit_data=1000}; do
    install -D -m 644 /dev/stdin "$port/../../${file%%=*}" <<<"${file#*=}"
done
mkdir "$port/hw_counters"
prometheus-node-exporter --path.sysfs "$TMPDIR/sys" --collector.disable-defaults --collector.infiniband \
    --web.listen-address 127.0.0.1:9100 >"$LAB_OUT/node_exporter.log" 2>&1 &
scrape() { curl --silent --fail 127.0.0.1:9100/metrics | grep '^node_infiniband_' >"$LAB_OUT/scraped.txt"; }
holds "node_exporter reads the port" eventually 30 scrape

# Minutes count from 9 hours ago. Nothing is scraped from 120 to 180, and n2 is away from 240 to 250.
begin=$(($(date +%s) / 60 * 60 - 9 * 3600))
awk -v begin="$begin" '
    function write(series, value, minute) { printf "%s %.0f %d\n", series, value, begin + minute * 60 }
    function is_scraped(minute) { return minute <= 120 || minute >= 180 }
    function constant(series, minute) { for (minute = 0; minute <= 360; minute += 0.5) if (is_scraped(minute)) write(series, 1, minute) }
    {
        value = $NF
        sub(/ [^ ]+$/, "")
        for (host = 1; host <= 2; host++) for (minute = 0; minute <= 360; minute += 0.5) {
            if (!is_scraped(minute) || host == 2 && minute > 240 && minute < 250) continue
            series = $0
            sub(/[{]/, host == 1 ? "{instance=\"n1.example.org:9100\"," : "{instance=\"192.0.2.2:9100\",", series)
            up = host == 2 && minute >= 250 ? minute - 249 : minute + 1000
            write(series, /symbol_error/ ? value + (host == 1 && minute >= 300) * 9000 : /data_transmitted/ ? value * up : value, minute)
        }
    }
    END {
        constant("node_uname_info{instance=\"192.0.2.2:9100\",nodename=\"n2\"}")
        for (host = 1; host <= 2; host++) {
            port = "guid=\"0x00000000000000b0\",port=\"" host "\""
            constant("infiniband_switch_uplink_info{" port ",switch=\"leaf1\",uplink=\"n" host " mlx5_0\",uplink_guid=\"0x00000000000000a" host \
                "\",uplink_type=\"CA\",uplink_port=\"1\",uplink_lid=\"" host "\"}")
            for (minute = 0; minute <= 360; minute++) if (is_scraped(minute))
                write("infiniband_switch_port_link_downed_total{" port "}", 20 + (host == 2 && minute >= 250), minute)
        }
        print "# EOF"
    }' "$LAB_OUT/scraped.txt" >"$TMPDIR/history"
holds "promtool loads the history" promtool tsdb create-blocks-from openmetrics "$TMPDIR/history" "$TMPDIR/data"
# Two hours of node_exporter's series are more than this many samples, so those queries must be split.
prometheus --config.file /dev/null --storage.tsdb.path "$TMPDIR/data" --web.listen-address "$prometheus_address" \
    --query.max-samples 1500 >"$LAB_OUT/prometheus.log" 2>&1 &
holds "Prometheus starts" eventually 30 curl --silent --fail "$prometheus_address/-/ready"
start_server
expect "the server answers" /hosts '.total == 0'

backfill() { FABRICWATCH_TOKEN=$admin_token "$LAB_BIN/fabricwatch" backfill prometheus --server "$server_url" "$@"; }
prints "a month is searched, and the ports are found" '^Found 4 ports' backfill "http://$prometheus_address"
cp "$TMPDIR/said" "$LAB_OUT/backfill.txt"
expect "uplink_info gives the cables, which nothing watches now" /links \
    '([.items[] | [.ends[].node, .health]] | sort) == [["n1", "leaf1", "unobserved"], ["n2", "leaf1", "unobserved"]]'
changes='([.items[] | [.counter, .rise]] | sort) == [["link_downed", 1], ["port_xmit_data", 1000], ["symbol_error", 9000]]'
expect "the errors, the link down and the reset are each stored once" /changes "$changes"
prints "a second run adds nothing" '^Added 0 readings' backfill --from '12h ago' "http://$prometheus_address"
expect "and stores nothing" /changes "$changes"

# diagnose_at MINUTE: a job on both hosts dies then.
diagnose_at() {
    local ended=$((begin + $1 * 60))
    job_fields[$1]="\"nodes\": \"n[1-2]\", \"started\": \"$(date --utc --date "@$((ended - 900))" +%FT%TZ)\""
    put_job "$1" "\"$(date --utc --date "@$ended" +%FT%TZ)\"" 1
    echo "[[1,1],0][btl_openib_component.c:3492:handle_wc] from n1 to: n2 error polling LP CQ with status RETRY EXCEEDED ERROR" \
        "status number 12 for wr_id 1 opcode 0  vendor error 129 qp_idx 0" | api POST "/jobs/$1/log" --data-binary @- >/dev/null
}
diagnose_at 300
expect_diagnosis 300 "a job that died of the errors is blamed on that cable" '.verdict == "fabric" and .suspects[0].ends[0].node == "n1"'
diagnose_at 160
expect_diagnosis 160 "a job in the gap is not judged" '.verdict == "inconclusive" and [.links_examined[].state] == ["unobserved", "unobserved"]'
expect "nobody is paged" /incidents '.total == 0'
expect "no host is silent" /status '.hosts.silent == "" and .hosts.no_agent == "n[1-2]"'

prints "a filter that finds nothing is an error" 'has no node_infiniband' backfill --from '12h ago' --match 'cluster="west"' "http://$prometheus_address"
prints "Prometheus's own objection is shown" 'parse error' backfill --match 'cluster=' "http://$prometheus_address"
prints "so is a wrong address" 'Prometheus at .*: its answer is not|Prometheus at .*: it answered' backfill http://127.0.0.1:9100
