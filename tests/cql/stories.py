"""`bennu query` as a user operates it: stories.py BENNU STORY"""

import csv
import http.server
import io
import json
import os
import pty
import random
import re
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent / "site"))
from programs import PATIENCE, Programs, eventually

READINGS = """timestamp,sensor,temp
2024-03-01 12:00:10,oven,85
2024-03-01 12:00:40,oven,95
2024-03-01 12:02:00,oven,20
"""
PEAKS = "SELECT sensor, max(temp) AS peak FROM r [RANGE 1 MINUTE SLIDE 1 MINUTE] GROUP BY sensor"
PEAK_ROWS = "timestamp,sensor,peak\n2024-03-01T12:00:00Z,oven,95\n2024-03-01T12:02:00Z,oven,20\n"


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def start_core(site):
    site.client_options = ["--core", site.address("core")]
    site.start("core", site.bennu, "core", "--state", "core", "--listen", site.address("core"))


def start_layers(site, **tags):
    for name, tag in tags.items():
        site.start(name, site.bennu, "layer", "--name", name, "--state", name, "--listen", site.address(name),
                   "--tag", tag, *site.client_options)
    site.await_nodes(len(tags))


def plan_of(site, name):
    return next(row["plan"] for row in rows_of(site.must("query", "SHOW QUERIES")) if row["name"] == name)


def held(site, name, least):
    """What the queue or ring at that port holds, once that is so many rows."""
    def rows():
        lines = site.must("tail", f"http://{site.address(name)}", "--timeout", "0s", "--format", "jsonl",
                          options=[]).splitlines()
        return len(lines) >= least and [json.loads(line) for line in lines]

    return eventually(f"{name} holds {least} rows", rows)


def command_line(site):
    assert site.must("query", "--from", "r=r.csv", PEAKS) == PEAK_ROWS
    assert site.must("query", "--from", "r=r.csv", "SELECT temp FROM r WHERE temp > 99") == "timestamp,temp\n"

    (site.folder / "q").mkdir()
    (site.folder / "q/peaks.cql").write_bytes(
        b"\xef\xbb\xbf-- It's saved by Notepad.\r\nCREATE STREAM r FROM FILE '../r.csv';\r\n")
    assert site.must("query", "-f", "q/peaks.cql", PEAKS) == PEAK_ROWS
    piped = subprocess.run([site.bennu, "query", "--from", "r=r.csv"], input=PEAKS, cwd=site.folder, text=True,
                           capture_output=True, check=True)
    assert piped.stdout == PEAK_ROWS
    (site.folder / "p.yaml").write_text(site.must("query", "--from", "r=r.csv", "--emit", "process", PEAKS))
    assert site.must("run", "p.yaml", "--state", "state") == PEAK_ROWS

    (site.folder / "bad.cql").write_text("SELECT sensor\nFROM r WHERE tmp > 1")
    refused = site.call("query", "--from", "r=r.csv", "-f", "bad.cql")
    assert refused.returncode == 2 and 'bad.cql:2: there is no column "tmp", at character 14' in refused.stderr, refused

    example = HERE.parent.parent / "processes/examples/queries/regions.cql"
    plans = rows_of(site.must("query", "-f", example, "EXPLAIN SELECT * FROM hot_regions"))
    cheapest = min(plans, key=lambda plan: float(plan["power_uw"]))
    assert [plan for plan in plans if plan["chosen"] == "true"] == [cheapest]
    assert float(cheapest["battery_days"]) > float(plans[0]["battery_days"]) and plans[0]["sensors"] == ""

    # Columns that nobody has declared, from a port.
    address = site.address("lines")
    live = site.start("live", site.bennu, "query",
                      f"CREATE STREAM t FROM TCP '{address}'; SELECT *, n * 2 AS twice FROM t WHERE n > 1")
    with socket.socket() as sender:
        eventually("it listens", lambda: sender.connect_ex(site.ports["lines"].getsockname()) == 0)
        sender.sendall(b'{"n": 1}\n{"n": 21}\n')
        eventually("the row is printed", lambda: ",21,42\n" in (site.folder / "live.log").read_text())
    live.send_signal(signal.SIGINT)
    assert live.wait(PATIENCE) == 130


def prompt(site):
    def session(*steps):
        terminal, own = pty.openpty()
        child = subprocess.Popen([site.bennu, "query", "--from", "r=r.csv"], stdin=own, stdout=own, stderr=own,
                                 cwd=site.folder, env={**os.environ, "XDG_STATE_HOME": str(site.folder), "TERM": "xterm"})
        site.running["prompt"] = child
        for keys, expected in (("", "cql> "), *steps):
            os.write(terminal, keys.encode())
            seen = ""
            while not re.search(expected, seen, re.DOTALL):
                assert select.select([terminal], [], [], PATIENCE)[0], f"no {expected!r} in {seen!r}"
                seen += os.read(terminal, 4096).decode()
        os.write(terminal, b"quit\n")
        assert child.wait(PATIENCE) == 0

    session(("CREATE VIEW hot AS SELECT * FROM r\n", r"\.\.\.> "),
            ("WHERE temp > 90;\n", "cql> "),
            ("SELECT tmp FROM hot;\n", 'Did you mean "temp".*cql> '),
            ("SELECT * FROM hot;\n", r"sensor +temp.*oven +95.*cql> "),
            ("SELECT temp + 1000 FROM r;\n", "1020.*cql> "))
    session(("\x10\n", "1020.*cql> "))  # Ctrl-P recalls the last session's.


def catalogue(site):
    start_core(site)
    definitions = """ADD SENSOR 7 LOCALIZATION [1, 2]; CREATE STREAM r FROM FILE 'r.csv';
                     CREATE VIEW hot AS SELECT * FROM r WHERE temp > 90"""
    site.must("query", definitions)
    site.must("query", definitions)
    assert "another stream of that name" in site.call("query", "CREATE STREAM r FROM UDP 7000").stderr
    site.kill("core")
    start_core(site)
    start_layers(site, a="server")
    assert [row["name"] for row in rows_of(site.must("query", "SHOW STREAMS"))] == ["hot", "r"]
    assert site.must("query", "SHOW SENSORS") == "id,measures,x,y\n7,,1,2\n"
    assert site.must("query", "SELECT temp, timestamp FROM hot") == "temp,timestamp\n95,2024-03-01T12:00:40Z\n"
    assert site.must("query", PEAKS) == PEAK_ROWS
    eventually("the queries are forgotten", lambda: not rows_of(site.must("query", "SHOW QUERIES")))
    site.must("query", "DROP VIEW hot")
    assert site.call("query", "SELECT * FROM hot").returncode == 2


def roles(site):
    site.must("keys", "create", "--state", "core", "--keys", "admin.key")
    start_core(site)
    admin, viewer = ([*site.client_options, "--keys", file] for file in ("admin.key", "viewer.key"))
    token = site.must("keys", "invite", "v", "--role", "viewer", options=admin).strip()
    site.must("keys", "enrol", token, options=viewer)
    site.must("query", "CREATE STREAM g FROM OPERATOR 'generate'", options=admin)
    assert [row["name"] for row in rows_of(site.must("query", "SHOW STREAMS", options=viewer))] == ["g"]
    for change in (["DROP STREAM g"], ["--buffer", site.address("ring"), "SELECT i FROM g"]):
        assert "has the role viewer" in site.call("query", *change, options=viewer).stderr


def deliveries(site):
    posted = []

    class Hook(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            posted.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    hook = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hook)
    threading.Thread(target=hook.serve_forever, daemon=True).start()
    start_core(site)
    start_layers(site, a="server", b="server")
    site.must("query", "CREATE STREAM r FROM FILE 'r.csv' ON a; CREATE STREAM g FROM OPERATOR 'generate' (rate => 200)")

    site.must("query", "--name", "pushed", "--push", f"http://127.0.0.1:{hook.server_port}/", PEAKS)
    site.must("wait", "pushed")
    assert [row["peak"] for row in posted] == [95, 20]

    site.must("query", "--name", "pulled", "--pull", site.address("queue"), "--on", "b", PEAKS)
    assert [row["peak"] for row in held(site, "queue", 2)] == [95, 20]

    site.must("query", "--name", "buffered", "--buffer", site.address("ring"), "SELECT i FROM g WHERE i % 2 = 1")
    first, second, third = [row["i"] for row in held(site, "ring", 3)][:3]
    assert first % 2 == 1 and (second, third) == (first + 2, first + 4)
    assert "is running" in site.call("query", "--name", "buffered", "SELECT i FROM g").stderr

    attached = site.start("attached", site.bennu, "query", "--name", "attached", "SELECT i FROM g",
                          *site.client_options)
    eventually("rows are printed", lambda: ",5\n" in (site.folder / "attached.log").read_text())
    attached.send_signal(signal.SIGINT)
    assert attached.wait(PATIENCE) == 130
    assert {each["name"]: each["state"] for each in site.status()["processes"]}["attached"] == "stopped"


def free_udp_ports(count):
    """The first of so many in a row, below those that the system hands out."""
    while True:
        first = random.randrange(20_000, 30_000)
        try:
            for port in range(first, first + count):
                with socket.socket(type=socket.SOCK_DGRAM) as probe:
                    probe.bind(("127.0.0.1", port))
            return first
        except OSError:
            continue


def datagrams(site, samples, version=""):
    """What motes with that image send, given these samples."""
    (site.folder / "image.c").write_text(site.must("query", f"SHOW IMAGE {version}"))
    subprocess.run(["cc", "-std=c89", "-pedantic", "-I.", '-DIMAGE="image.c"', HERE / "motes_host.c", "-o", "host"],
                   cwd=site.folder, check=True)
    sent = subprocess.run(["./host"], cwd=site.folder, input=samples, text=True, capture_output=True, check=True)
    return [line.split(" ") for line in sent.stdout.splitlines()]


def send(sent):
    with socket.socket(type=socket.SOCK_DGRAM) as radio:
        for port, text in sent:
            radio.sendto(text.encode(), ("127.0.0.1", int(port)))


def await_image(site, version, queries):
    def is_made():
        images = rows_of(site.must("query", "SHOW IMAGES"))
        return [(image["version"], image["queries"]) for image in images[-1:]] == [(str(version), queries)]

    eventually(f"image {version} is made", is_made)


def motes(site):
    start_core(site)
    start_layers(site, base="server")
    site.must("query", f"""CREATE STREAM net (temp double, hum double) NETWORK SAMPLING 30 SECONDS
                           FROM MOTES {free_udp_ports(8)}""")
    site.must("query", "--name", "hot", "--buffer", site.address("hot"), "SELECT id, temp FROM net WHERE temp > 30")
    await_image(site, 1, "hot")
    site.must("query", "--name", "wet", "--buffer", site.address("wet"),
              "SELECT id, hum / 100 AS share FROM net WHERE hum > 90")
    await_image(site, 2, "hot wet")
    sent = datagrams(site, "1700000010;1;20;50;;\n1700000010;2;35.7;50;;\n1700000010;3;20;95;;\n")
    assert len(sent) == 2
    send(sent)
    assert [(row["id"], row["temp"]) for row in held(site, "hot", 1)] == [(2, 35.7)]
    assert [(row["id"], row["share"]) for row in held(site, "wet", 1)] == [(3, 0.95)]

    second = site.must("query", "SHOW IMAGE 2")
    site.kill("core")
    start_core(site)
    site.must("stop", "hot")
    await_image(site, 3, "wet")
    assert site.must("query", "SHOW IMAGE 2") == second and '"temp"' not in site.must("query", "SHOW IMAGE")
    assert site.call("query", "SHOW IMAGE 4").returncode == 2


def new_image(site):
    """The plan changes while motes still run the old image, and then probes tell what the new one filters out."""
    def samples(count, temp, first=0):
        return "".join(f"{1700000010 + n // 100};{n % 100 + 1};{temp};;;\n" for n in range(first, first + count))

    def send_until(what, sent, holds):
        eventually(what, lambda: send(sent) or holds())

    query = "SELECT id, temp FROM net WHERE temp > 30"
    start_core(site)
    start_layers(site, base="server")
    site.must("query", "--name", "hot", "--buffer", site.address("hot"), f"""
        CREATE STREAM net (temp double) NETWORK SAMPLING 1 SECOND FROM MOTES {free_udp_ports(8)};
        SET SELECTIVITY filter = 1; {query}""")
    await_image(site, 1, "hot")
    send_until("the plan has changed", datagrams(site, samples(100, 20)),
               lambda: plan_of(site, "hot") != "all at the centre")
    await_image(site, 2, "hot")
    assert not datagrams(site, samples(1, 20))
    send(datagrams(site, samples(1, 31), version=1) + datagrams(site, samples(1, 32)))
    assert sorted(row["temp"] for row in held(site, "hot", 2)) == [31, 32]

    rows_port = datagrams(site, samples(1, 40))[0][0]
    half_hot = samples(5000, 40) + samples(5000, 20, first=5000)
    probes = [each for each in datagrams(site, half_hot) if each[0] != rows_port]
    assert len(probes) == 100
    send_until("the probes are counted", probes,
               lambda: re.search(r"filter 0\.[3-7]\d* \(measured", site.must("query", "EXPLAIN " + query)))


def replanning(site):
    """The filter is assumed to pass all, so it starts at the centre. It passes few, so it moves, and no row is lost."""
    start_core(site)
    start_layers(site, base="server", sensor1="sensor", sensor2="sensor")
    site.must("query", "--name", "rare", "--pull", site.address("queue"), """
        CREATE STREAM net (i int) NETWORK SAMPLING 2 MILLISECONDS WITH (centre => 'server')
        FROM OPERATOR 'generate' (rate => 500, step => 2ms);
        SET SELECTIVITY filter = 1;
        SELECT id, i FROM net WHERE i % 50 = 0""")
    eventually("the plan has changed", lambda: plan_of(site, "rare") == "filter on the sensors")
    assert rows_of(site.must("query", "SHOW QUERIES"))[0]["replans"] == "1"
    assert "(measured)" in site.must("query", "EXPLAIN SELECT id, i FROM net WHERE i % 50 = 0")
    assert "query-replanned" in site.must("events")

    def passed_on_sensors():
        instances = site.status()["processes"][0]["instances"]
        return sum(each["rows_out"] for each in instances if each["operator"] == "filter-on-sensors")

    eventually("the sensors filter", lambda: passed_on_sensors() >= 10)
    rows = held(site, "queue", 30)
    for sensor in (1, 2):
        numbers = sorted(row["i"] for row in rows if row["id"] == sensor)
        assert len(numbers) > 10 and numbers == list(range(0, 50 * len(numbers), 50)), numbers


def leaders(site):
    """With many anomalies the regions move to the leaders. Each epoch has one region, before, during and after that."""
    start_core(site)
    start_layers(site, base="server", **{f"sensor{number}": "sensor" for number in (1, 2, 3, 4)})
    site.must("query", "--name", "wide", "--pull", site.address("queue"), """
        ADD SENSOR 1 LOCALIZATION [0, 0]; ADD SENSOR 2 LOCALIZATION [1, 0];
        ADD SENSOR 3 LOCALIZATION [2, 0]; ADD SENSOR 4 LOCALIZATION [3, 0];
        CREATE STREAM net (i int) NETWORK [1, 4] SAMPLING 4 MILLISECONDS WITH (centre => 'server', hops => 20)
        FROM OPERATOR 'generate' (rate => 250, step => 4ms);
        SET SELECTIVITY filter = 0.001;
        SELECT i, sensors FROM (SELECT * FROM net WHERE i % 4 > 0) [anomaly-region(every => 16ms)]""")
    eventually("the plan has changed", lambda: "regions on the leaders" in plan_of(site, "wide"))

    def counts():
        return site.instances()["regions"]["rows_out"]

    rows = held(site, "queue", counts() + 50)
    assert [(row["i"], row["sensors"]) for row in rows] == [(4 * epoch + 1, 4) for epoch in range(len(rows))]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Programs(sys.argv[1], scratch) as programs:
        (programs.folder / "r.csv").write_text(READINGS)
        globals()[sys.argv[2]](programs)
