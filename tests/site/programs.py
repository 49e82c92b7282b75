"""Starts and operates real Bennu programs, for the tests that are scripts."""

import ctypes
import json
import signal
import socket
import subprocess
import time
from pathlib import Path

PATIENCE = 60
SKIPPED = 77
PR_SET_PDEATHSIG = 1


def eventually(what, holds, patience=PATIENCE):
    """Returns what `holds` gives, once that is true."""
    deadline = time.monotonic() + patience
    while not (result := holds()):
        assert time.monotonic() < deadline, f"waited in vain until {what}"
        time.sleep(0.02)
    return result


def rows_in(path):
    """The whole lines of a CSV file, without its header."""
    return path.read_text().split("\n")[1:-1] if path.exists() else []


def check_sums(path, count):
    """That the file is what tests/system/sums.yaml makes of so many rows."""
    rows = rows_in(path)
    assert len(rows) == count, f"{len(rows)} rows instead of {count}"
    for i, row in enumerate(rows):
        key = i % 7
        assert row.endswith(f",{i},{key},{(i // 7 + 1) * (key + i) // 2}"), f"row {i} is {row}"


class Programs:
    """Programs that run in one folder, and that end with this object or this script."""

    def __init__(self, bennu, folder):
        self.bennu = str(Path(bennu).resolve())
        self.folder = Path(folder)
        self.running = {}
        self.ports = {}
        self.client_options = []
        self.client_prefix = []

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self.kill(*self.running)
        for log in sorted(self.folder.glob("*.log")) if failure else ():
            print(f"--- {log.name}", *log.read_text().splitlines()[-12:], sep="\n")

    def address(self, name):
        """A free port on loopback, which stays reserved while the program is down."""
        if name not in self.ports:
            self.ports[name] = socket.socket()
            self.ports[name].setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            self.ports[name].bind(("127.0.0.1", 0))
        return f"127.0.0.1:{self.ports[name].getsockname()[1]}"

    def start(self, name, *command):
        with open(self.folder / f"{name}.log", "a") as log:
            self.running[name] = subprocess.Popen(
                command, cwd=self.folder, stdout=log, stderr=log,
                preexec_fn=lambda: ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL))
        return self.running[name]

    def kill(self, *names):
        """All at one moment."""
        victims = [self.running.pop(name) for name in names]
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for victim in victims:
                victim.send_signal(number)
        for victim in victims:
            victim.wait()

    def call(self, *arguments, options=None):
        options = self.client_options if options is None else options
        return subprocess.run([*self.client_prefix, self.bennu, *arguments, *options], cwd=self.folder, text=True,
                              capture_output=True, timeout=PATIENCE, check=False)

    def must(self, *arguments, options=None):
        ended = self.call(*arguments, options=options)
        assert ended.returncode == 0, f"bennu {arguments[0]} ended with {ended.returncode}: {ended.stderr}"
        return ended.stdout

    def status(self):
        return json.loads(self.must("status", "--json"))

    def instances(self):
        """Of the first process, by operator."""
        return {each["operator"]: each for each in self.status()["processes"][0]["instances"]}

    def await_nodes(self, count):
        eventually("the layers have joined", lambda: sum(n["state"] == "up" for n in self.status()["nodes"]) == count)

    def await_more_rows(self, path, more=300):
        enough = len(rows_in(path)) + more
        eventually("more rows are written", lambda: len(rows_in(path)) >= enough)

    def stop_and_check_sums(self, path):
        self.must("stop", "sums")
        count = self.instances()["numbers"]["rows_out"]
        check_sums(path, count)
        return count
