"""A site with keys on a network of its own, whose faults are the kernel's.

    namespaces.py BENNU FAULT

The script moves into new user and network namespaces, which reach nothing outside. There it is the router, and each node
has a further namespace with one link to it.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "site"))
from programs import SKIPPED, Programs, eventually

NODES = ["core", "gateway", "a", "b", "c"]
CORE = "10.0.1.2:7400"
ISOLATE = ["unshare", "--user", "--map-root-user", "--net"]
PROBE = "ip link add v0 type veth peer name v1 && nft 'add table ip t; add chain ip t c {type nat hook postrouting priority 0;}'"


def run(*command, text=None):
    subprocess.run(command, input=text, text=True, check=True)


class Network:
    def __init__(self, site):
        self.site = site
        self.addresses = {}
        run("ip", "link", "set", "lo", "up")
        Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
        for name in NODES:
            holder = site.start(f"{name}-namespace", "unshare", "--net", "sleep", "infinity")
            eventually("it has a namespace",
                       lambda: os.readlink(f"/proc/{holder.pid}/ns/net") != os.readlink("/proc/self/ns/net"))
            run("ip", "link", "add", f"to-{name}", "type", "veth", "peer", "name", "eth0", "netns", str(holder.pid))
            run("ip", "-batch", "-", text=f"addr add {self.subnet(name)}.1/24 dev to-{name}\nlink set to-{name} up\n")
            self.give_address(name, 2)

    @staticmethod
    def subnet(name):
        return f"10.0.{1 + NODES.index(name)}"

    def inside(self, name):
        return ["nsenter", f"--net=/proc/{self.site.running[f'{name}-namespace'].pid}/ns/net"]

    def give_address(self, name, number):
        self.addresses[name] = f"{self.subnet(name)}.{number}"
        run(*self.inside(name), "ip", "-batch", "-",
            text=f"link set lo up\naddr flush dev eth0\naddr add {self.addresses[name]}/24 dev eth0\n"
                 f"link set eth0 up\nroute replace default via {self.subnet(name)}.1\n")

    @staticmethod
    def filter(*rules, nat=""):
        """Replaces the router's rules."""
        run("nft", "-f", "-", text="flush ruleset\ntable ip router {\n"
            "chain forward { type filter hook forward priority 0;\n" + "\n".join(rules) + "\n}\n"
            "chain leaving { type nat hook postrouting priority 100;\n" + nat + "\n}\n}\n")

    @staticmethod
    def has_counted():
        rules = subprocess.run(["nft", "list", "ruleset"], capture_output=True, text=True, check=True).stdout
        return any("counter packets" in rule and "packets 0 " not in rule for rule in rules.splitlines())


class Trial:
    def __init__(self, site):
        self.site = site
        self.net = Network(site)
        self.out = site.folder / "out.csv"

    def start(self):
        site = self.site
        site.client_prefix = self.net.inside("core")
        site.client_options = ["--core", CORE, "--keys", "admin.key"]
        site.must("keys", "create", "--state", "core")
        site.start("core", *self.net.inside("core"), site.bennu, "core", "--state", "core", "--listen", CORE)
        for name in NODES[1:]:
            site.must("keys", "enrol", site.must("keys", "invite", name), "--state", name)
            site.start(name, *self.net.inside(name), site.bennu, "layer", "--name", name, "--state", name,
                       "--core", CORE, "--listen", "0.0.0.0:7401", "--advertise", f"{self.net.addresses[name]}:7401",
                       "--tag", "edge" if name == "gateway" else "worker")
        site.await_nodes(len(NODES) - 1)
        site.must("deploy", str(Path(__file__).resolve().parent.parent / "system/sums.yaml"), "--set", "timeout=1s",
                  "--set", "rate=500", "--set", f"out={self.out}")
        self.flows()
        return self.settled()

    def flows(self, rows=300):
        self.site.await_more_rows(self.out, rows)

    def settled(self, away_from=None):
        def host():
            sums = self.site.instances()["sums"]
            return sums["state"] == "running" and sums["node"] != away_from and sums["node"]

        return eventually("the sums have settled", host)

    def survive(self, *rules):
        """The rules may name the sums' {host}, which they force to move."""
        host = self.start()
        self.net.filter(*(rule.format(host=f"to-{host}") + " counter drop" for rule in rules))
        self.settled(away_from=host)
        self.flows()
        self.net.filter()
        # The core may miss the node only now, and refuse until it has heard from it again.
        eventually("the sums are back", lambda: self.site.call("move", "sums.sums", host).returncode == 0)

    def full_partition(self):
        self.survive("iifname {host}", "oifname {host}")

    def partial_partition(self):
        self.survive("iifname {host} oifname to-gateway", "iifname to-gateway oifname {host}")

    def one_way_partition(self):
        self.survive("oifname {host}")

    def loss(self):
        self.start()
        self.net.filter("numgen random mod 100 < 20 counter drop")
        self.flows(3000)
        assert self.net.has_counted()
        self.net.filter()

    def nat(self):
        """The node of the source and the sink can only dial out, and the sums' host dies."""
        self.net.filter("oifname to-gateway ct state new counter drop", nat="iifname to-gateway counter masquerade")
        host = self.start()
        self.site.kill(host)
        self.settled(away_from=host)
        assert self.net.has_counted()

    def new_address(self):
        """Under a layer that goes on running."""
        self.start()
        self.net.give_address("gateway", 77)
        self.flows(3000)


def main(bennu, fault, isolated=None):
    if not isolated:
        os.environ["PATH"] += ":/usr/sbin"
        if subprocess.run([*ISOLATE, "sh", "-c", PROBE], check=False).returncode != 0:
            print("skipped: this user cannot make network namespaces with nftables here")
            sys.exit(SKIPPED)
        os.execvp(ISOLATE[0], [*ISOLATE, sys.executable, "-B", __file__, bennu, fault, "isolated"])
    assert len(Path("/proc/self/net/dev").read_text().splitlines()) == 3, "a new namespace has only loopback"
    with tempfile.TemporaryDirectory() as folder, Programs(bennu, folder) as site:
        trial = Trial(site)
        getattr(trial, fault)()
        trial.flows()
        print(f"{fault}: {site.stop_and_check_sums(trial.out)} rows, all exact")


if __name__ == "__main__":
    main(*sys.argv[1:])
