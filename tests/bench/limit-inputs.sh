# shellcheck shell=bash
# Inputs of a given size, for the benchmark of limits.

repeated() { awk -v count="$1" -v text="$2" 'BEGIN { while (count-- > 0) printf "%s", text }'; }

# padded_to BYTES: its input, then blank lines.
padded_to() { { cat && yes "$(repeated 79 ' ')"; } | head -c "$1" || true; }

failed_job_output() {
    { job_output $(($1 / 1000000 - 1)) && cat "$BENCH_CASES/founding-remote-access-error/job.log"; } | padded_to "$1"
}

# errors BYTES: each between another pair of hosts.
errors() {
    awk -v room="$1" 'BEGIN {
        for (n = 0; n < room / 200; n++)
            printf "[[1,1],%d][btl_openib_component.c:3492:handle_wc] from n%d to: n%d error polling LP CQ with status " \
                "RETRY EXCEEDED ERROR status number 12 for wr_id 1 opcode 0  vendor error 129 qp_idx 0\n", n, n, n + 1
    }'
}

excerpts() { errors "$1" | jq --raw-input --slurp '{excerpts: [{line: 1, text: .}]}'; }

# tables_with_names BYTES: as dump_fts prints them, with 5,000 LIDs a switch.
tables_with_names() {
    awk -v room="$1" 'BEGIN {
        for (lid = 1; lid <= 5000; lid++)
            rows = rows sprintf("0x%04x %03d : (Channel Adapter portguid 0x%016x: \047n%d mlx5_0\047)\n", lid, lid % 40 + 1, lid, lid)
        while ((room -= length(rows) + 200) > 0)
            printf "Unicast lids [0x0-0x1388] of switch Lid 1 guid 0x%016x (leaf):\n%s5000 valid lids dumped\n", ++count, rows
    }'
}

# sparse_tables ENTRIES: a table has an entry for each LID up to its highest.
sparse_tables() {
    awk -v left="$1" 'BEGIN {
        for (; left > 0; left -= 49152)
            printf "Unicast lids [0x0-0xbfff] of switch Lid 1 guid 0x%016x (leaf):\n0x%04x 001\n", ++count, (left < 49152 ? left : 49152) - 1
    }'
}

# Each leaf has 32 hosts and 8 uplinks, in pods of 32 leaves.
each_cable() {
    awk -v count="$1" 'BEGIN {
        for (n = 0; n < count; n++) {
            leaf = int(n / 40); port = n % 40 + 1
            if (port <= 32) print leaf, port, "host", n, 1
            else print leaf, port, "spine", int(leaf / 32) * 8 + port - 33, leaf % 32 + 1
        }
    }'
}

cabling_list() {
    echo host,device,switch,port
    each_cable "$1" | awk '{ print ($3 == "host" ? "n" $4 ",mlx5_0" : "spine" $4 ",swp" $5) ",leaf" $1 ",swp" $2 }'
}

ibnetdiscover_ports() {
    each_cable "$1" | awk '{
        near = sprintf("SW 1 %d 0x1%015x", $2, $1); near_name = "\047leaf" $1 "\047"
        far = sprintf($3 == "host" ? "CA 2 %d 0x2%015x" : "SW 3 %d 0x3%015x", $5, $4); far_name = "\047" $3 $4 "\047"
        print near, "4x HDR -", far, "(", near_name, "-", far_name, ")"
        print far, "4x HDR -", near, "(", far_name, "-", near_name, ")"
    }'
}

name_map() { awk -v count="$1" 'BEGIN { for (n = 1; n <= count; n++) printf "0x%016x \"node%d\"\n", n, n }'; }

# lldp_json LINES: a neighbour a line.
lldp_json() {
    awk -v count="$1" 'BEGIN {
        print "{\"lldp\": {\"interface\": ["
        for (n = 3; n <= count; n++)
            printf "{\"ens%d\": {\"chassis\": {\"leaf%d\": {}}, \"port\": {\"id\": {\"type\": \"ifname\", \"value\": \"swp1\"}}}}%s\n",
                n, n, n < count ? "," : ""
        print "]}}"
    }'
}

# upload BYTES: a backlog of one host with 8 busy ports, read every second.
upload() {
    awk -v room="$1" 'function at(s) { return sprintf("\"2026-01-%02dT%02d:%02d:%02dZ\"", 1 + s / 86400, s / 3600 % 24, s / 60 % 60, s % 60) }
    BEGIN {
        count = int(room / 1100)
        printf "{\"version\": 1, \"stream\": \"s\", \"host\": \"n1\", \"sent\": %s, \"batches\": [", at(count)
        for (n = 1; n <= count; n++) {
            printf "%s{\"seq\":%d,\"time\":%s,\"since\":%s,\"ports\":[", (n > 1 ? "," : ""), n, at(n), at(n - 1)
            for (port = 0; port < 8; port++)
                printf "%s{\"device\":\"mlx5_%d\",\"port\":1,\"changes\":{\"port_xmit_data\":[%d000,%d000],\"port_rcv_data\":[%d000,%d000]}}",
                    (port ? "," : ""), port, n, n + 1, n, n + 1
            printf "]}"
        }
        print "]}"
    }'
}

# storm BYTES: one batch of queue events.
storm() {
    awk -v room="$1" -v at="\"$STARTED\"" 'BEGIN {
        count = int(room / 100)
        printf "{\"version\": 1, \"stream\": \"s\", \"host\": \"n1\", \"sent\": %s, \"batches\": [{\"seq\": 1, \"time\": %s, \"events\": [", at, at
        for (n = 0; n < count; n++) printf "%s{\"time\":%s,\"device\":\"mlx5_0\",\"kind\":3,\"qp\":%d,\"pid\":%d}", (n ? "," : ""), at, n, n
        print "]}]}"
    }'
}

labels() {
    awk -v room="$1" 'BEGIN {
        print "switch,port,label,serial"
        for (n = 0; n < room / 40 - 1; n++) printf "leaf%d,swp%d,R%d,MT%d\n", n / 40, n % 40 + 1, n, n
    }'
}

job_with_steps() {
    awk -v room="$1" -v started="\"started\": \"$STARTED\"" 'BEGIN {
        printf "{\"nodes\": \"n[1-1000]\", %s, \"steps\": [", started
        for (n = 0; n < room / 80 - 1; n++) printf "%s{\"id\": \"%d\", \"nodes\": \"n[1-1000]\", %s}", (n ? "," : ""), n, started
        print "]}"
    }'
}

receivers() { seq --format $'[[receivers]]\nname = "r%.0f"\nkind = "webhook"\nurl = "http://127.0.0.1/"' "$1"; }
