"""Each way to get Bennu must give one whose demo runs outside the checkout. Too slow for CI.

    installs.py packages FOLDER      the .deb files of `./dev package`, unpacked and not installed
    installs.py prefix BUILD         `cmake --install`
    installs.py bundle FILE          this processor's bundle, in a root that has no libraries of the system's
    installs.py fetch FOLDER         a project that takes the last commit by FetchContent; it is built in the folder
"""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
EXAMPLE = CHECKOUT / "operators/example"
PROJECT = """\
cmake_minimum_required(VERSION 3.25)
project(Mine LANGUAGES CXX)

include(FetchContent)
FetchContent_Declare(Bennu GIT_REPOSITORY {url} GIT_TAG {commit})
FetchContent_MakeAvailable(Bennu)
bennu_plugin(smooth smooth.cpp)

enable_testing()
add_test(NAME conformance COMMAND Bennu::bennu conform $<TARGET_FILE:smooth>)
"""


def run(*command, cwd=None):
    ended = subprocess.run(command, cwd=cwd, text=True, capture_output=True, check=False)
    assert ended.returncode == 0, f"{command} ended with {ended.returncode}:\n{ended.stdout}{ended.stderr}"
    return ended.stdout


def check_demo(scratch, *bennu):
    print(run(*bennu, "demo", cwd=scratch).splitlines()[-1])


def check_plugins(scratch, prefix):
    """Those that come with it load, and one of the user's builds."""
    bennu = prefix / "bin/bennu"
    run("cmake", "-S", EXAMPLE, "-B", scratch / "smooth", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", scratch / "smooth")
    for plugin in ("kafka", "vision", scratch / "smooth/smooth.so"):
        print(run(bennu, "conform", plugin, cwd=scratch), end="")


def packages(scratch, folder):
    for name in ("bennu", "bennu-plugins", "bennu-dev"):
        (file,) = folder.glob(f"{name}_*.deb")
        run("dpkg", "--extract", file, scratch)
    check_demo(scratch, scratch / "usr/bin/bennu")
    check_plugins(scratch, scratch / "usr")


def prefix(scratch, build):
    run("cmake", "--install", build, "--prefix", scratch / "first")
    moved = (scratch / "first").rename(scratch / "moved")
    check_demo(scratch, moved / "bin/bennu")
    check_plugins(scratch, moved)


def bundle(scratch, file):
    with tarfile.open(file) as archive:
        archive.extractall(scratch / "opt")
    for folder in ("bin", "dev", "tmp"):
        (scratch / folder).mkdir()
    assert "statically linked" in run("file", "-L", shutil.which("busybox")), "it needs Debian's busybox-static"
    for tool in ("sh", "readlink"):
        shutil.copy(shutil.which("busybox"), scratch / "bin" / tool)
    enter = 'mount --rbind /dev dev && exec chroot . /opt/bennu/bin/bennu "$@"'
    bennu = ("unshare", "--map-root-user", "--mount", "env", "-u", "TMPDIR", "sh", "-c", enter, "sh")
    check_demo(scratch, *bennu)
    print(run(*bennu, "conform", "kafka", cwd=scratch), end="")
    shutil.copy(CHECKOUT / "tests/shipping/wide.yaml", scratch)
    run(*bennu, "run", "wide.yaml", "--set", "count=10", cwd=scratch)
    assert "É" in (scratch / "wide.csv").read_text(), "letters beyond ASCII have no case"


def fetch(scratch, folder):
    folder.mkdir(parents=True, exist_ok=True)
    commit = run("git", "rev-parse", "HEAD", cwd=CHECKOUT).strip()
    (folder / "CMakeLists.txt").write_text(PROJECT.format(url=CHECKOUT.as_uri(), commit=commit))
    shutil.copy(EXAMPLE / "smooth.cpp", folder)
    build = folder / "build"
    run("cmake", "-S", folder, "-B", build, "-G", "Ninja", "-DCMAKE_BUILD_TYPE=Release")
    run("cmake", "--build", build, "--parallel", str(os.cpu_count()))
    run("ctest", "--test-dir", build, "--no-tests=error")
    run("cmake", "--install", build, "--prefix", scratch)
    check_demo(scratch, scratch / "bin/bennu")


if __name__ == "__main__":
    ways = {way.__name__: way for way in (packages, prefix, bundle, fetch)}
    if len(sys.argv) != 3 or sys.argv[1] not in ways:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as temporary:
        ways[sys.argv[1]](Path(temporary), Path(sys.argv[2]).resolve())
