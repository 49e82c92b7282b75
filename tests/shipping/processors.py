"""A bundle for ARM, under qemu-user, beside this machine's `bennu` of the same commit. Too slow for CI.

    processors.py BENNU BUNDLE.tar.gz [TRIAL...]

The trials are `migration`, `simulations` and `demo`; all if none is named.
"""

import shlex
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(TESTS / "site"))
from programs import Programs, eventually, rows_in

EMULATORS = {"ld-linux-armhf.so.3": "qemu-arm", "ld-linux-aarch64.so.1": "qemu-aarch64"}
PATIENCE = 600


def unpack(bundle, folder):
    """Returns its `bennu`. Only the loader is replaced, by one that runs under qemu and is given no other files."""
    with tarfile.open(bundle) as archive:
        archive.extractall(folder)
    link = folder / "bennu/lib/ld.so"
    loader = link.resolve()
    link.unlink()
    link.write_text(f'#!/bin/sh\nexec {EMULATORS[loader.name]} {shlex.quote(str(loader))} "$@"\n')
    link.chmod(0o755)
    return str(folder / "bennu/bin/bennu")


def output_of(folder, *command):
    ended = subprocess.run(command, cwd=folder, text=True, capture_output=True, timeout=PATIENCE, check=False)
    assert ended.returncode == 0, f"{command} ended with {ended.returncode}: {ended.stderr}"
    return ended.stdout


class Mixed:
    """A site with keys, whose worker `a` is this machine's program and whose worker `arm` is the bundle's."""

    def __init__(self, site, arm):
        self.site = site
        self.programs = {"gateway": site.bennu, "a": site.bennu, "arm": arm}
        self.core = ["--core", site.address("core")]
        site.client_options = [*self.core, "--keys", "admin.key"]
        site.must("keys", "create", "--state", "core", options=["--keys", "admin.key"])
        site.start("core", site.bennu, "core", "--state", "core", "--listen", site.address("core"))
        for name, program in self.programs.items():
            token = site.must("keys", "invite", name).strip()
            output_of(site.folder, program, "keys", "enrol", token, "--state", name, *self.core)
            self.start(name)
        site.await_nodes(3)

    def start(self, name):
        self.site.start(name, self.programs[name], "layer", "--name", name, "--state", name, *self.core,
                        "--listen", self.site.address(name), "--tag", "edge" if name == "gateway" else "worker")

    def instances(self, process):
        return {each["operator"]: each
                for one in self.site.status()["processes"] if one["name"] == process for each in one["instances"]}

    def there_and_back(self, process, operators, out):
        """First by order, then as a host is killed."""
        def await_on(node):
            eventually(f"all run on {node}", lambda: all(
                (each["node"], each["state"]) == (node, "running") and each["backups"]
                for name, each in self.instances(process).items() if name in operators))
            self.site.await_more_rows(out, 100)

        self.site.await_more_rows(out, 100)
        for node in ("a", "arm", "a"):
            for operator in operators:
                self.site.must("move", f"{process}.{operator}", node)
            await_on(node)
        for victim, heir in (("a", "arm"), ("arm", "a")):
            self.site.kill(victim)
            await_on(heir)
            self.start(victim)
            self.site.await_nodes(3)


def migration(site, arm):
    mixed = Mixed(site, arm)
    out = site.folder / "out.csv"
    site.must("deploy", str(TESTS / "system/sums.yaml"), "--set", f"out={out}", "--set", "timeout=5s")
    mixed.there_and_back("sums", ["sums"], out)
    print(f"running sums: {site.stop_and_check_sums(out)} rows, all exact")

    wide, moved, still = str(TESTS / "shipping/wide.yaml"), site.folder / "moved.csv", site.folder / "still.csv"
    site.must("deploy", wide, "--set", f"out={moved}")
    mixed.there_and_back("wide", ["values", "months"], moved)
    site.must("stop", "wide")
    count = mixed.instances("wide")["numbers"]["rows_out"]
    output_of(site.folder, site.bennu, "run", wide, f"--set=out={still}", f"--set=count={count}", "--set=rate=1e9")
    assert len(rows_in(moved)) == len(rows_in(still)), "the numbers of windows differ"
    for got, expected in zip(rows_in(moved), rows_in(still)):
        assert got == expected, f"{got} instead of {expected}"
    print(f"windows: {len(rows_in(moved))} rows, as in a run on this processor alone")


def simulations(site, arm):
    """A seed must give the same run, with the same faults at the same times, on every processor."""
    for name in ("overheating", "health"):
        scenario = str(TESTS.parent / f"processes/examples/{name}.scenario.yaml")
        own, other = (output_of(site.folder, program, "simulate", scenario, "--chaos", "--seed", "7", "--json")
                      for program in (site.bennu, arm))
        assert own == other, f"{name} differs:\n{own}\n{other}"
        print(f"{name}: the same simulation")


def demo(site, arm):
    print(output_of(site.folder, arm, "conform", "kafka"), end="")
    print(output_of(site.folder, arm, "demo").splitlines()[-1])


def main(bennu, bundle, *names):
    trials = {trial.__name__: trial for trial in (migration, simulations, demo)}
    for name in names or trials:
        with tempfile.TemporaryDirectory() as folder, Programs(bennu, folder) as site:
            trials[name](site, unpack(bundle, Path(folder)))


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 2 else sys.exit(__doc__)
