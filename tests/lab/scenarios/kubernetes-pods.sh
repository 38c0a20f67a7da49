# shellcheck shell=bash
# The Containerfile's image and the chart run on a real kubelet, and jobs get their verdicts with nothing fed by hand.
# lab: kubelet
# variants: 6.12
# deadline: 2400
# shellcheck disable=SC2016 # The scripts are the pods' own.

export PATIENCE=240
start_cluster
install_chart
source_is() { echo "any(.items[0].sources[]; .name == \"$1\" and .state == \"$2\")"; }
expect "the agent reads both ports" /ports '[.items[] | "\(.host) \(.device) \(.state)"] == ["node1 rxe1 active", "node1 rxe2 active"]'
expect "it follows pods' logs, and does not claim to see processes" /hosts "$(source_is pods working) and ($(source_is processes working) | not)"

# Two teams use one name. Rank 1 of the first raises, and the second's is killed for memory.
submit red train 2 'echo step 1; [ "$JOB_COMPLETION_INDEX" = 1 ] || exec sleep 999; sleep 10; exec python3 -c "{}[\"label\"]"'
submit blue train 1 'echo step 1; sleep 5; exec busybox dd if=/dev/zero of=/dev/null bs=200M count=1' 48Mi
expect "both jobs fail" /jobs '[.items[] | "\(.id) \(.user) \(.state)"] | sort == ["blue:train blue out_of_memory", "red:train red failed"]'
expect_diagnosis red:train "the rank that raises is application, with its pod" \
    '.verdict == "application" and (.summary | test("KeyError")) and (.suspects[0] | .kind == "pod" and (.name | startswith("train-1-")))'
expect "its peer is a victim" /jobs/red:train/pods '[.items[] | [.index, .end.cause]] | sort == [[0, "victim"], [1, "failed"]]'
expect_diagnosis red:train "whose log was read before it vanished" 'all(.missing[]; test("logs of these pods") | not)'
prints "the next step shows the log" KeyError bash -c "$(step_in ' logs ' <"$TMPDIR/answer")"
expect_diagnosis blue:train "the OOM kill is named, with nothing of the other team's" \
    '.verdict == "application" and (.summary | test("OOM-killed")) and (tostring | test("48Mi") and (test("KeyError") | not))'
expect_event "kubectl describe shows the verdict" red job/train 'ApplicationFault.*KeyError'

cut='ip -n switch link set port2 down'
submit red link 2 "[ \$JOB_COMPLETION_INDEX = 0 ] || exec sleep 999; TRAFFIC=10 LINGER=5 CUT='$cut' exec provoke cut 192.0.2.1 192.0.2.2"
expect "the job whose link is pulled fails" /jobs/red:link '.state == "failed"'
expect_diagnosis red:link "it is fabric, with that port first" \
    '.verdict == "fabric" and (.suspects[0] | .kind == "link" and any(.ends[]; .node == "node1" and .device == "rxe2" and .port == 1))
        and all(.next_steps[].command // empty; startswith("kubectl "))'
expect_event "and its Event says so" red job/link 'FabricFault.*rxe2'
expect_diagnosis red:train "the earlier verdict stays" '.verdict == "application"'
expect "no other pod has become a job" /jobs '.total == 3'

submit blue repair 1 'ip -n switch link set port2 up'
expect "the link is back" /ports 'all(.items[]; .state == "active")'
install_chart --set agent.privileged=true
expect "privileged, the agent sees processes" /hosts "$(source_is processes working)"
# A link that was down within the last minute would explain the failure too.
submit blue ranks 1 'sleep 45; TRAFFIC=10 exec provoke killpeer 192.0.2.1 192.0.2.2'
expect "processes belong to their pod's job" '/processes?job=blue:ranks' '.total == 2'
expect_diagnosis blue:ranks "a killed peer is application" '.verdict == "application" and any(.suspects[]; .kind == "pod")'
submit blue device 1 'ip link add late type veth peer name far; ip link set late up; ip link set far up
    rdma link add rxe3 type rxe netdev late; sleep 30; ip link set far down'
expect "a device that appears after the agent started raises events" '/events?host=node1' \
    'any(.items[]; .device == "rxe3" and .async_event == "IBV_EVENT_PORT_ERR")'
