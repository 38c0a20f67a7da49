# shellcheck shell=bash
# A device that is given to a container's network namespace has not failed, and is said to be unseen.
# lab: kernel
# variants: 6.12
# deadline: 600

modprobe ib_core netns_mode=0
start_server
start_fabric 1 rxe
start_agents 1 rxe
ip netns add pod
rdma dev set rxe1 netns pod
expect "the agent says where the device is" /hosts 'any(.items[0].sources[]; .name == "counters" and (.reason // "" | test("rxe1.*container")))'
expect "its link is unobserved" /links '[.items[].health] == ["unobserved"]'
expect "its state is unknown" /ports '[.items[].state] == ["unknown"]'
sleep 10
expect "nobody is paged" /incidents '.total == 0'
ip netns delete pod
expect "back on the host, it is read again" /ports '[.items[].state] == ["active"]'
rdma link delete rxe1
expect "a device that is really removed still pages" /incidents 'any(.items[]; tostring | test("AdapterFatal"))'
