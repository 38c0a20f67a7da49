"""jobs.py STEP ARGUMENT...: agents, jobs and viewers for the benchmarks of reviews. SERVER is the server's URL.

A step that measures prints its figures as JSON.
"""

import concurrent.futures
import datetime
import http.client
import http.server
import json
import os
import pathlib
import statistics
import sys
import threading
import time

DAY, INTERVAL, HOSTS_PER_LEAF = 86400, 60, 32
COUNTERS = """link_downed link_error_recovery symbol_error port_rcv_errors port_xmit_discards port_rcv_data port_xmit_data
    port_rcv_packets port_xmit_packets port_xmit_wait local_ack_timeout_err packet_seq_err req_cqe_error""".split()
ALERTS = pathlib.Path("alerts.json")
own = threading.local()


def ask(method, path, body=None):
    """Returns the answer's bytes. Each thread keeps a connection."""
    if time.monotonic() - getattr(own, "used", -DAY) > 2:
        own.connection = http.client.HTTPConnection(os.environ["SERVER"].removeprefix("http://"), timeout=100)
    text = json.dumps(body) if isinstance(body, dict) else body
    own.connection.request(method, path, text and text.encode(), {"Authorization": "Bearer " + os.environ["FABRICWATCH_TOKEN"]})
    answer = own.connection.getresponse()
    content, own.used = answer.read(), time.monotonic()
    assert answer.status < 300, f"{method} {path}: {answer.status} {content[:300]}"
    return content


def each(action, items, threads=8):
    with concurrent.futures.ThreadPoolExecutor(threads) as pool:
        return list(pool.map(action, items))


def timed(action):
    began = time.time()
    action()
    return time.time() - began


def stamp(seconds):
    return datetime.datetime.fromtimestamp(seconds, datetime.timezone.utc).isoformat(timespec="milliseconds")


def server_cpu():
    fields = pathlib.Path(f"/proc/{os.environ['SERVER_PID']}/stat").read_text().rpartition(") ")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def server_mib():
    return int(pathlib.Path(f"/proc/{os.environ['SERVER_PID']}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") >> 20


def report(**figures):
    print(json.dumps({name: round(value, 3) if isinstance(value, float) else value for name, value in figures.items()}))


class Agent:
    def __init__(self, name, number, rails):
        self.name, self.number, self.rails, self.seq, self.last, self.batches = name, number, rails, 0, None, []
        self.counters = [dict.fromkeys(COUNTERS, 0) for _ in range(rails)]

    def guid(self, rail):
        return 0x0002C90300000000 + 16 * self.number + rail

    def lid(self, rail):
        return (self.number * self.rails + rail) % 48000 + 1

    def read(self, when, state=None, rails=(0,), **rises):
        """Adds a batch to those that wait. The `state` and `rises` are those of `rails`."""
        ports = []
        for rail, counters in enumerate(self.counters):
            changes = {name: [counters[name], counters[name] + rise] for name, rise in rises.items() if rail in rails}
            counters.update({name: after for name, (_, after) in changes.items()})
            port = {"device": f"mlx5_{rail}", "port": 1, "changes": changes}
            if self.last is None or state and rail in rails:
                info = {"state": state or "active", "link_layer": "infiniband", "guid": f"{self.guid(rail):#018x}", "lid": self.lid(rail)}
                port["snapshot"] = {"info": info, "counters": dict(counters)}
            ports += [port] if changes or "snapshot" in port else []
        self.seq += 1
        start = {"since": stamp(self.last)} if self.last else {"host": {"interval_ms": 1000 * INTERVAL, "boot_id": self.name}}
        self.batches.append({"seq": self.seq, "time": stamp(when), "ports": ports, **start})
        self.last = when
        return self

    def send(self):
        upload = {"version": 1, "stream": self.name, "host": self.name, "sent": stamp(time.time()), "batches": self.batches}
        ask("POST", "/api/v1/ingest", upload)
        self.batches = []


def cluster(hosts, rails, busy_since):
    """Cables the hosts to leaves under one spine a rail, and sends their readings of a job that has run since then."""
    agents, cables = [Agent(f"n{number}", number, rails) for number in range(1, hosts + 1)], set()
    for agent in agents:
        leaf, port = divmod(agent.number - 1, HOSTS_PER_LEAF)
        for rail in range(rails):

            def on_leaf(port):
                return (f"SW {48001 + leaf} {port} {0xA00000 + 16 * leaf + rail:#x}", f"leaf{rail}-{leaf}")

            cables.add((on_leaf(port + 1), (f"CA {agent.lid(rail)} 1 {agent.guid(rail):#x}", f"{agent.name} mlx5_{rail}")))
            spine, port_of_spine = divmod(leaf, 200)

            def on_spine(port):
                return (f"SW {49001 + spine} {port} {0xB00000 + 16 * spine + rail:#x}", f"spine{rail}-{spine}")

            cables.add((on_leaf(40), on_spine(port_of_spine + 1)))
            cables.add((on_spine(240), (f"SW 49100 {spine + 1} {0xC00000 + rail:#x}", f"core{rail}")))
    lines = (f"{a[0]} 4x HDR - {b[0]} ( '{a[1]}' - '{b[1]}' )\n" for cable in sorted(cables) for a, b in (cable, cable[::-1]))
    ask("POST", "/api/v1/topology", "".join(lines))
    for agent in agents:
        agent.read(busy_since - INTERVAL)
        for when in range(int(busy_since), int(time.time()), INTERVAL):
            agent.read(when, rails=range(rails), port_rcv_data=10**10, port_xmit_data=10**10, port_rcv_packets=10**7, port_xmit_packets=10**7)
    return agents


def end_job(id, nodes, started, log=None, **more):
    job = {"name": "solver", "user": "ana", "nodes": nodes, "started": stamp(started), "ended": stamp(time.time()), "exit_code": 1}
    ask("PUT", f"/api/v1/jobs/{id}", job | more)
    if log:
        ask("POST", f"/api/v1/jobs/{id}/log", log)


def retry_exceeded(rank, host, peer):
    return (f"[[1,1],{rank}][btl_openib_component.c:3492:handle_wc] from {host} to: {peer} error polling LP CQ with status "
            "RETRY EXCEEDED ERROR status number 12 for wr_id 1 opcode 0  vendor error 129 qp_idx 0\n")


def seconds_until_sent(words, began):
    """How long after `began` the receiver got a notification with these words, or 60 if it got none by then."""
    while time.time() < began + 60:
        for line in ALERTS.read_text().splitlines():
            if words in line:
                return float(line.split()[0]) - began
        time.sleep(0.05)
    return 60


def receive():
    """Prints a webhook's URL, and keeps what it gets with the time."""

    class Receiver(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            with ALERTS.open("a") as alerts:
                print(time.time(), self.rfile.read(int(self.headers["Content-Length"])).decode(), file=alerts)
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    ALERTS.write_text("")
    server = http.server.HTTPServer(("127.0.0.1", 0), Receiver)
    print(f"http://127.0.0.1:{server.server_port}/", flush=True)
    server.serve_forever()


def many_failures(count, kind):
    """That many jobs exit with 1, as tasks of an `array` or as `separate` jobs of two hosts. Then a cable kills a job."""
    count, started = int(count), time.time() - 300
    agents = cluster(500, 1, started)
    each(Agent.send, agents)
    before = server_cpu()

    def fail(number):
        host = 11 + number % 489
        if kind == "array":
            end_job(1000 + number, f"n{host}", time.time() - 30, name="sweep", array_task=f"1000_{number}")
        else:
            end_job(1000 + number, f"n[{host}-{host + 1}]", time.time() - 30, name=f"program{number % 97}x", user=f"user{number % 211}")

    each(fail, range(count))
    ended = time.time()
    # Errors alone only warn, so it is the job's review that pages.
    agents[1].read(ended - 1, symbol_error=5000, port_rcv_errors=900, link_error_recovery=3).send()
    agents[0].read(ended - 1, local_ack_timeout_err=84, req_cqe_error=12).send()
    end_job(7, "n[1-8]", started, retry_exceeded(0, "n1", "n2") * 12)
    paged = seconds_until_sent("Job 7 failed because of the fabric", ended)

    def reviewed():
        return json.loads(ask("GET", "/api/v1/jobs?verdict=inconclusive&limit=1"))["total"]

    while reviewed() < count and time.time() < ended + 60:
        time.sleep(1)
    first = server_cpu() - before
    # Each is reviewed again a minute after its end.
    while time.time() < ended + 70:
        each(lambda agent: agent.read(time.time()).send(), agents)
        time.sleep(max(0, min(30, ended + 70 - time.time())))
    report(paged=paged, reviewed=reviewed(), cpu=first, cpu_with_second_review=server_cpu() - before)


def large_job(hosts):
    """A cable kills a job, and every rank prints an error."""
    hosts, started = int(hosts), time.time() - 300
    agents, ended = cluster(hosts, 2, started), time.time()
    agents[1].read(ended - 1, "down", link_downed=1)
    for agent in agents[:1] + agents[2:]:
        agent.read(ended, local_ack_timeout_err=7, req_cqe_error=1)
    each(Agent.send, agents)
    log = "".join(retry_exceeded(rank, agent.name, "n2" if rank % 2 == 0 else f"n{rank}") for rank, agent in enumerate(agents))
    began = time.time()
    end_job(7, f"n[1-{hosts}]", started, log, ended=stamp(ended + 1))
    while not json.loads(ask("GET", "/api/v1/jobs?verdict=fabric"))["total"] and time.time() < began + 60:
        time.sleep(0.2)
    report(reviewed=time.time() - began)


def views(path):
    """One view, and five more straight after it."""
    before, alone = server_cpu(), timed(lambda: ask("GET", path))
    cpu = server_cpu() - before
    report(alone=alone, cpu=cpu, next=statistics.median(timed(lambda: ask("GET", path)) for _ in range(5)))


def burst(host):
    time.sleep(0.2)
    began, agent = time.time(), Agent(host, 10**6, 1)
    agent.read(began).batches[0]["events"] = [{"time": stamp(began), "device": "mlx5_0", "kind": 1, "count": 50}]
    agent.send()
    return seconds_until_sent(f"QP errors on {host}", began)


def crowd(viewers, bursting, *paths):
    """They all view at once, again and again for five seconds. Meanwhile a `bursting` host has QP errors, if one is named."""
    until, seconds = time.time() + 5, []

    def view(number):
        while time.time() < until:
            seconds.append(timed(lambda: ask("GET", paths[number % len(paths)])))

    with concurrent.futures.ThreadPoolExecutor(int(viewers)) as pool:
        viewing = pool.map(view, range(int(viewers)))
        alert = bursting and burst(bursting)
        list(viewing)
    report(alert=alert, views=len(seconds), slowest=max(seconds))


def renamed_hosts(hosts, days, guids):
    """Hosts of eight ports have a new name each day, with the `same` GUIDs or `new` ones. The last day ends now."""
    hosts, days, now, memory = int(hosts), int(days), time.time(), []
    for day in range(days):
        morning = now - (days - day) * DAY + (DAY // 2 if day == days - 1 else 0)
        evening = time.time() if day == days - 1 else morning + DAY - 600

        def live(number):
            agent = Agent(f"cloud-{day}-{number}", number + (day * hosts if guids == "new" else 0), 8).read(morning)
            if day == days // 2 and number < 2:
                agent.read(morning + 3540).read(morning + 3600, **({"link_downed": 1, "symbol_error": 4321} if number else {"local_ack_timeout_err": 7}))
            agent.read(evening - INTERVAL).read(evening, rails=range(8), port_rcv_data=10**9, port_xmit_data=10**9).send()

        each(live, range(hosts))
        if day == days // 2:
            names = [f"cloud-{day}-{number}" for number in range(2)]
            end_job(7, ",".join(names), morning + 600, retry_exceeded(0, *names), ended=stamp(morning + 3610))
        # A day's hosts are replaced when the next day's have come. The server looks every two seconds or so.
        deadline = time.time() + 70
        while day % 4 == 3 and json.loads(ask("GET", "/api/v1/hosts?limit=1"))["total"] > hosts and time.time() < deadline:
            time.sleep(0.2)
        memory.append(server_mib())
    report(after_8_days=memory[min(7, days - 1)], at_the_end=memory[-1])


globals()[sys.argv[1]](*sys.argv[2:])
