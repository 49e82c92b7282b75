"""State that an earlier release left in mid-stream must run to the same end with this one.

    released.py check BENNU FOLDER     for each folder beside this script
    released.py record BENNU FOLDER    once, with the release itself, for a new folder with a process.yaml, and an
                                       earlier.yaml to update it from
"""

import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "site"))
from programs import Programs, eventually, rows_in

OUTPUTS = ["out.csv", "beats.csv"]
LAYERS = ["gateway", "a", "b"]
# A run stores its files' whole paths. This one leads to wherever the state is unpacked.
RUN = ["run", "process.yaml", "--set", "folder=/proc/self/cwd"]
RUN_EARLIER = ["run", "earlier.yaml", *RUN[2:]]


def start_site(site, address_of, enrol=False):
    core = ["--core", address_of("core")]
    site.client_options = core + (["--keys", "admin.key"] if enrol or (site.folder / "admin.key").exists() else [])
    if enrol:
        site.must("keys", "create", "--state", "core")
    site.start("core", site.bennu, "core", "--state", "core", "--listen", address_of("core"))
    for name in LAYERS:
        if enrol:
            site.must("keys", "enrol", site.must("keys", "invite", name), "--state", name)
        site.start(name, site.bennu, "layer", "--name", name, "--state", name, "--listen", address_of(name), *core)


def await_rows(programs, rows):
    eventually(f"{rows} rows are written", lambda: len(rows_in(programs.folder / "out.csv")) >= rows)


def record(bennu, release, scratch):
    for name in ("expected", "run", "site"):
        (scratch / name).mkdir()
        for file in ("process.yaml", "earlier.yaml"):
            shutil.copy(release / file, scratch / name)
    Programs(bennu, scratch / "expected").must(*RUN)
    half = len(rows_in(scratch / "expected/out.csv")) // 2
    for arguments, rows in ((RUN_EARLIER, half // 3), (RUN, half)):
        with Programs(bennu, scratch / "run") as run:
            run.start("run", run.bennu, *arguments, "--state", "state")
            await_rows(run, rows)
    with Programs(bennu, scratch / "site") as site:
        # The stored addresses are dialled when it is checked, so they are on a part of loopback that no test uses.
        start_site(site, lambda name: f"127.0.99.{1 + ['core', *LAYERS].index(name)}:7400", enrol=True)
        site.await_nodes(len(LAYERS))
        site.must("deploy", "earlier.yaml")
        await_rows(site, half // 6)
        site.must("deploy", "process.yaml")
        site.must("snapshot", "save", "released", "released.snapshot")
        await_rows(site, half)

    def without_logs(member):
        return None if member.name.endswith(".log") else member

    with tarfile.open(release / "state.tar.xz", "w:xz") as archive:
        for name in ("expected", "run", "site"):
            archive.add(scratch / name, name, filter=without_logs)


def check(bennu, release, scratch):
    with tarfile.open(release / "state.tar.xz") as archive:
        archive.extractall(scratch)
    (scratch / "fresh").mkdir()
    shutil.copy(release / "process.yaml", scratch / "fresh")
    expected = {name: rows_in(scratch / "expected" / name) for name in OUTPUTS}
    for name in ("run", "site"):
        assert 0 < len(rows_in(scratch / name / "out.csv")) < len(expected["out.csv"]), f"{name} is in mid-stream"

    Programs(bennu, scratch / "fresh").must(*RUN)
    Programs(bennu, scratch / "run").must(*RUN, "--state", "state")
    with Programs(bennu, scratch / "site") as site:
        as_recorded = {output: (site.folder / output).read_bytes() for output in OUTPUTS}
        start_site(site, site.address)
        site.must("wait", "released")
        if (site.folder / "released.snapshot").exists():
            for output in OUTPUTS:
                assert rows_in(site.folder / output) == expected[output], f"site/{output} differs before the restore"
                (site.folder / output).write_bytes(as_recorded[output])
            site.must("snapshot", "restore", "released.snapshot")
            site.must("wait", "released")
    for name in ("fresh", "run", "site"):
        for output in OUTPUTS:
            assert rows_in(scratch / name / output) == expected[output], f"{name}/{output} differs"
        assert not list((scratch / name).rglob("*.damaged*")), f"a file of {name} was set aside"


if __name__ == "__main__":
    action, program, folder = sys.argv[1:]
    with tempfile.TemporaryDirectory() as temporary:
        {"record": record, "check": check}[action](program, Path(folder), Path(temporary))
