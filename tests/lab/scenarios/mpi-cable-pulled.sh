# shellcheck shell=bash
# A cable is pulled under a running job. The log alone cannot say so; the port's agent can.
# lab: kernel
# variants: 6.12 6.1
# deadline: 600

start_cluster 2
start_mpi_job 1 ping_pong endless
expect_output 1 '^step 10$'
pull_cable 2
finish_mpi_job 1

expect "the verbs library reports that the port went down" '/events?host=node2' \
    'any(.items[]; .async_event == "IBV_EVENT_PORT_ERR" and .device == "rxe2" and .port == 1)'
expect "the other host has no such event" '/events?host=node1' \
    'all(.items[]; .async_event != "IBV_EVENT_PORT_ERR")'
expect "that link alone is down" '/links?health=down' '[.items[].ends[].node] == ["node2"]'
expect_diagnosis 1 "the verdict is fabric, with that port first" \
    '.verdict == "fabric" and (.suspects[0] | .kind == "link"
        and any(.ends[]; .node == "node2" and .device == "rxe2" and .port == 1))'
