"""Checks the format and runs clang-tidy, for `./dev lint`.

A source that passed is not checked again until it, a file that it includes, its flags, the checks or the tool change.
The checkout's own path is no part of that, so all checkouts of one user share the results.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "bennu" / "lint"
KEEP_UNUSED_SECONDS = 30 * 24 * 3600
# Compiler warnings are the build's business.
TIDY = ["clang-tidy-22", "--quiet", "--extra-arg=-w"]


def output_of(*command):
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def project_files():
    listed = output_of("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "*.cpp", "*.hpp")
    return [ROOT / name for name in listed.split("\0") if (ROOT / name).is_file()]


@functools.cache
def resolved(path):
    return Path(path).resolve()


@functools.cache
def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def scan_includes(commands, jobs):
    """Maps each source to all the files that it reads. One that does not preprocess is left out."""
    with tempfile.NamedTemporaryFile("w", suffix=".json") as database:
        json.dump([{**entry, "command": entry["command"] + " -w"} for entry in commands], database)
        database.flush()
        scan = subprocess.run(
            ["clang-scan-deps-22", "-compilation-database", database.name, "-format=experimental-full", "-j", str(jobs)],
            capture_output=True, text=True, check=False)
    units = [command for unit in json.loads(scan.stdout)["translation-units"] for command in unit["commands"]]
    return {resolved(unit["input-file"]): {resolved(path) for path in unit["file-deps"]} for unit in units}


def cache_entry(source, command, includes, tool):
    settings = [folder / ".clang-tidy" for folder in source.parents if folder.is_relative_to(ROOT)]
    files = includes | {path for path in settings if path.exists()}
    # The files that it found say all that the include paths do.
    parts = [tool, re.sub(r" -(I|isystem )\S+", "", command), *(f"{path} {digest(path)}" for path in files)]
    portable = sorted(part.replace(str(ROOT), "") for part in parts)
    return CACHE / hashlib.sha256("\n".join(portable).encode()).hexdigest()


def sources_for(files, includes):
    """The sources among the files, and for each header that none of those reaches, one that does."""
    sources = [file for file in files if file.suffix == ".cpp"]
    for header in (file for file in files if file.suffix == ".hpp"):
        if not any(header in includes.get(source, ()) for source in sources):
            users = [source for source in includes if header in includes[source]]
            sources += sorted(users, key=lambda source: len(includes[source]))[:1]
    return sources


def tidy(source, entry, build):
    start = time.monotonic()
    result = subprocess.run([*TIDY, "-p", build, source], capture_output=True, text=True, check=False)
    passed = result.returncode == 0
    report = "" if passed else result.stdout + result.stderr
    print(f"{report}{'ok' if passed else 'FAILED'} {source.relative_to(ROOT)} ({time.monotonic() - start:.0f} s)\n",
          end="", flush=True)
    if passed and entry:
        entry.touch()
    return passed


def tidy_all(files, build, jobs):
    commands = {resolved(c["file"]): c for c in json.loads((build / "compile_commands.json").read_text())}
    with_headers = any(file.suffix == ".hpp" for file in files)
    includes = scan_includes([commands[file] for file in commands if with_headers or file in files], jobs)
    tool = " ".join(TIDY) + output_of(TIDY[0], "--version").splitlines()[0]

    sources = sources_for(files, includes)
    due = {}
    for source in sources:
        entry = cache_entry(source, commands[source]["command"], includes[source], tool) if source in includes else None
        if entry and entry.exists():
            entry.touch()
        else:
            due[source] = entry
    with ThreadPoolExecutor(jobs) as pool:
        failed = list(pool.map(lambda source: tidy(source, due[source], build), due)).count(False)
    print(f"clang-tidy: {len(sources)} sources, {len(sources) - len(due)} unchanged since they passed, {failed} failed")
    return failed == 0


def main():
    parser = argparse.ArgumentParser(prog="./dev lint")
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--jobs", type=int, required=True)
    parser.add_argument("files", nargs="*", type=resolved)
    args = parser.parse_args()
    for file in args.files:
        if not file.is_file() or file.suffix not in (".cpp", ".hpp") or not file.is_relative_to(ROOT):
            parser.error(f"{file} is not a .cpp or .hpp file of this checkout")
    files = args.files or project_files()

    CACHE.mkdir(parents=True, exist_ok=True)
    for entry in CACHE.iterdir():
        if entry.stat().st_mtime < time.time() - KEEP_UNUSED_SECONDS:
            entry.unlink(missing_ok=True)

    formatted = subprocess.run(["clang-format-19", "--dry-run", "--Werror", *files], check=False).returncode == 0
    print(f"clang-format: {len(files)} files, {'all in order' if formatted else 'mend with clang-format-19 -i FILE'}",
          flush=True)
    return 0 if tidy_all(files, args.build, args.jobs) and formatted else 1


if __name__ == "__main__":
    sys.exit(main())
