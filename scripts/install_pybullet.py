"""Install PyBullet into this interpreter's environment: `python scripts/install_pybullet.py`.

PyBullet publishes no wheel for this Python, and a plain `pip install` compiles it twice (once more for an
EGL plug-in that the twin never loads), with its GUI optimised and without NumPy support. This script builds
one wheel without that work and keeps it in the user's cache, so later environments compile nothing.
"""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from importlib.util import find_spec
from pathlib import Path

REQUIREMENT = "pybullet==3.2.7"
CONSTRAINTS = Path(__file__).parents[1] / "constraints.txt"
PIP = (sys.executable, "-m", "pip", "-q")

# The simulation and the software renderer keep the interpreter's -O2. Everything else is GUI, networking
# and file import, whose speed does not matter to the twin.
_OPTIMISED_SOURCES = ("src/", "examples/TinyRenderer/", "examples/SharedMemory/plugins/tinyRendererPlugin/")
_SETUP_PATCHES = {
    "extensions.append(eglRender)": "pass",
    "newcc_args, extra_postargs, pp_opts)": (
        "newcc_args, extra_postargs + ['-w', '-g0', '-pipe']"
        f" + ([] if src.startswith({_OPTIMISED_SOURCES!r}) else ['-O0']), pp_opts)"
    ),
}


def require_compiler() -> None:
    """Exit with one line if the C++ compiler that setuptools would call is not installed."""
    compiler = shlex.split(os.environ.get("CXX") or sysconfig.get_config_var("CXX") or "c++")[0]
    if shutil.which(compiler) is None:
        sys.exit(
            f"error: compiling PyBullet needs a C++ compiler, and '{compiler}' was not found; "
            "install one (on Debian or Ubuntu: apt install g++) and try again"
        )


def build_wheel(wheel_directory: Path) -> None:
    """Download the source distribution, patch its `setup.py`, and build a wheel into `wheel_directory`."""
    with tempfile.TemporaryDirectory() as build_directory:
        options = ("--no-deps", "--no-build-isolation")
        download = [*PIP, "download", *options, "--no-binary", "pybullet", "-d", build_directory, REQUIREMENT]
        subprocess.run(download, check=True)
        with tarfile.open(next(Path(build_directory).glob("*.tar.gz"))) as archive:
            archive.extractall(build_directory)
        setup_path = next(Path(build_directory).glob("*/setup.py"))
        setup_source = setup_path.read_text()
        for original, replacement in _SETUP_PATCHES.items():
            setup_source = setup_source.replace(original, replacement)
        setup_path.write_text(setup_source)
        subprocess.run([*PIP, "wheel", *options, "-w", wheel_directory, setup_path.parent], check=True)


def install_pybullet() -> None:
    """Install the cached wheel, building it first if necessary."""
    subprocess.run([*PIP, "install", "-c", CONSTRAINTS, "numpy", "platformdirs", "setuptools"], check=True)
    import platformdirs

    wheel_directory = (
        platformdirs.user_cache_path("percept-twin") / "wheels" / sysconfig.get_config_var("SOABI")
    )
    if not any(wheel_directory.glob("pybullet-*.whl")):
        require_compiler()
        print(
            f"Compiling PyBullet, which has no wheel for Python {sysconfig.get_python_version()}. "
            f"This takes a few minutes, once; the result is kept in {wheel_directory}.",
            flush=True,
        )
        build_wheel(wheel_directory)
    subprocess.run([*PIP, "install", "--no-deps", *wheel_directory.glob("pybullet-*.whl")], check=True)


if __name__ == "__main__" and find_spec("pybullet") is None:
    try:
        install_pybullet()
    except subprocess.CalledProcessError as error:
        sys.exit(
            f"error: installing PyBullet failed with exit status {error.returncode}; see the output above"
        )
