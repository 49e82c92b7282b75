"""Trials of a whole site that take too long, or need too quiet a machine, to be tests.

    fleet.py BENNU failover [RUNS]     the gap when etcd's leader, the leading core and a host are killed together
    fleet.py BENNU soak [MINUTES]      20 layers with keys, and a random fault every 10 s
"""

import json
import random
import shutil
import signal
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(TESTS / "site"))
from programs import Programs, eventually, rows_in


def start_layer(site, name):
    site.start(name, site.bennu, "layer", "--name", name, "--state", name, "--listen", site.address(name),
               "--tag", "edge" if name == "gateway" else "worker", *site.client_options[:2])


def etcd_leads(url):
    try:
        with urllib.request.urlopen(f"{url}/v3/maintenance/status", b"{}", timeout=2) as answer:
            status = json.load(answer)
        return status.get("leader") == status["header"]["member_id"]
    except OSError:
        return False


def longest_gap(path, seconds):
    """Between two changes of the file, watched until it has been growing again for that long."""
    longest, size, grown_at, resumed_at = 0, path.stat().st_size, time.monotonic(), time.monotonic()
    while time.monotonic() - resumed_at < seconds or time.monotonic() - grown_at > 0.1:
        assert time.monotonic() - grown_at < 60, "the output does not resume"
        time.sleep(0.002)
        if (grown := path.stat().st_size) != size:
            now = time.monotonic()
            if now - grown_at > longest:
                longest, resumed_at = now - grown_at, now
            size, grown_at = grown, now
    return longest


def failover(site):
    members = {f"etcd{i}": f"http://{site.address(f'etcd{i}')}" for i in range(3)}
    peers = {name: f"http://{site.address(name + '-peer')}" for name in members}
    for name, url in members.items():
        site.start(name, "etcd", "--name", name, "--listen-client-urls", url, "--advertise-client-urls", url,
                   "--listen-peer-urls", peers[name], "--initial-advertise-peer-urls", peers[name],
                   "--initial-cluster", ",".join(f"{other}={peer}" for other, peer in peers.items()))
    cores = [f"core{i}" for i in range(3)]
    site.client_options = ["--core", ",".join(map(site.address, cores))]
    for name in cores:
        site.start(name, site.bennu, "core", "--state", name, "--listen", site.address(name),
                   "--etcd", ",".join(members.values()))
    for name in ("gateway", "a", "b", "c"):
        start_layer(site, name)
    site.await_nodes(4)
    out = site.folder / "out.csv"
    site.must("deploy", str(TESTS / "system/sums.yaml"), "--set", "timeout=1s", "--set", f"out={out}")
    site.await_more_rows(out, 1500)

    site.kill(next(name for name, url in members.items() if etcd_leads(url)),
              next(name for name in cores if "this core leads" in (site.folder / f"{name}.log").read_text()),
              site.instances()["sums"]["node"])
    gap = longest_gap(out, 1)
    print(f"gap {gap:.2f} s; {site.stop_and_check_sums(out)} rows, all exact", flush=True)


class Soak:
    """Each stage counts its rows, and the last drops a row unless all counts are right."""

    STAGES = 6
    WORKERS = [f"worker{i}" for i in range(1, 20)]

    def __init__(self, site):
        self.site = site
        self.random = random.Random(6)
        self.out = site.folder / "out.csv"
        site.client_options = ["--core", site.address("core"), "--keys", "admin.key"]
        site.must("keys", "create", "--state", "core")
        site.start("core", site.bennu, "core", "--state", "core", "--listen", site.address("core"))
        for name in ["gateway", *self.WORKERS]:
            self.enrol(name)
            start_layer(site, name)
        site.await_nodes(1 + len(self.WORKERS))
        (site.folder / "soak.yaml").write_text(json.dumps(self.process()))
        site.must("deploy", "soak.yaml")

    def process(self):
        stages = [f"stage{i}" for i in range(self.STAGES)]
        operators = {
            "numbers": {"type": "generate", "pin": "gateway", "with": {"rate": 20}},
            "keyed": {"type": "map", "from": "numbers", "pin": "gateway", "with": {"set": {"key": "i % 7"}}},
            "sums": {"type": "accumulate", "from": "keyed", "with": {"by": ["key"], "compute": {"total": "sum(i)"}}},
            **{stage: {"type": "accumulate", "from": sender, "with": {"compute": {stage: "count(*)"}}}
               for sender, stage in zip(["sums", *stages], stages)},
            "right": {"type": "filter", "from": stages[-1], "with": {"where": " and ".join(f"{s} = i + 1" for s in stages)}},
            "kept": {"type": "map", "from": "right", "pin": "gateway", "with": {"keep": ["i", "key", "total"]}},
            "out": {"type": "file.write", "from": "kept", "pin": "gateway", "with": {"path": str(self.out)}}}
        for operator in operators.values():
            operator.update({} if "pin" in operator else {"needs": ["worker"]})
        return {"bennu": 1, "name": "sums", "reliability": {"backups": 2}, "operators": operators}

    def enrol(self, name):
        self.site.must("keys", "enrol", self.site.must("keys", "invite", name), "--state", name)

    def strike(self):
        """The core and the gateway are only frozen, so that a leak in them would add up."""
        site = self.site
        busy = sorted({node for each in site.instances().values() for node in [each["node"], *each["backups"]]}
                      & set(self.WORKERS))
        fault = self.random.choice(["kill", "kill two", "wipe", "freeze", "freeze"])
        victims = self.random.sample(busy + ["core", "gateway"] * (fault == "freeze"), 2 if fault == "kill two" else 1)
        if fault == "freeze":
            site.running[victims[0]].send_signal(signal.SIGSTOP)
        else:
            site.kill(*victims)
        time.sleep(self.random.uniform(0.5, 5))
        for name in victims:
            if fault == "freeze":
                site.running[name].send_signal(signal.SIGCONT)
                continue
            if fault == "wipe":
                shutil.rmtree(site.folder / name)
                site.must("keys", "revoke", name)
                self.enrol(name)
            start_layer(site, name)

    def use(self):
        """In MiB: the memory of the core, of the gateway and of the largest worker, and all the state folders."""
        def resident(name):
            assert self.site.running[name].poll() is None, f"{name} has ended by itself"
            return int(Path(f"/proc/{self.site.running[name].pid}/statm").read_text().split()[1]) / 256

        disk = sum(file.stat().st_size for name in self.site.running for file in (self.site.folder / name).iterdir())
        return resident("core"), resident("gateway"), max(map(resident, self.WORKERS)), disk / 2**20

    def run(self, minutes):
        began = time.monotonic()
        print("minute  core  gateway  worker   disk   rows")
        for fault in range(1, 6 * minutes + 1):
            self.strike()
            time.sleep(max(0, began + 10 * fault - time.monotonic()))
            if fault % 6 == 0:
                print("{:6} {:5.1f} {:8.1f} {:7.1f} {:6.0f} {:6}".format(fault // 6, *self.use(), len(rows_in(self.out))),
                      flush=True)
        eventually("it has healed", lambda: all(each["state"] == "running" for each in self.site.instances().values()))
        print(f"{6 * minutes} faults; {self.site.stop_and_check_sums(self.out)} rows, all exact")


def main(bennu, trial, amount=None):
    for _ in range(int(amount or 5) if trial == "failover" else 1):
        with tempfile.TemporaryDirectory() as folder, Programs(bennu, folder) as site:
            {"failover": failover, "soak": lambda site: Soak(site).run(int(amount or 30))}[trial](site)


if __name__ == "__main__":
    main(*sys.argv[1:])
