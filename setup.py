"""Builds the optional native kernel, which does not link against torch.

docs/kernel.md describes GRAPHPATH_NATIVE, GRAPHPATH_CUDA, CXX, CXXFLAGS and NVCCFLAGS.
"""

import json
import os
import platform
import re
import runpy
import shlex
import shutil
import site
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import NamedTuple

import ninja
import pybind11
from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

SOURCES = Path("csrc").resolve()
INSTRUCTION_SETS = {4: []}
if platform.machine() == "x86_64":
    INSTRUCTION_SETS |= {8: ["-mavx2", "-mfma"], 16: ["-mavx512f", "-mavx512dq", "-mfma"]}
# Machine code for Ampere and Hopper, and PTX that the driver compiles for any other card.
CUDA_TARGETS = [
    "-gencode=arch=compute_75,code=compute_75",
    "-gencode=arch=compute_80,code=sm_80",
    "-gencode=arch=compute_90,code=sm_90",
]
#: NVIDIA's wheels have nvcc from this version on. It is also the one for a torch that names none.
FIRST_CUDA_WHEELS = "13.0"
NATIVE, CUDA = os.environ.get("GRAPHPATH_NATIVE"), os.environ.get("GRAPHPATH_CUDA", "")


class Toolkit(NamedTuple):
    """A path to nvcc; or what the installer is to fetch, and the reason if that brings none."""

    nvcc: str | None = None
    wheels: tuple[str, ...] = ()
    missing_because: str = ""


def words(variable: str, default: str = "") -> list[str]:
    return shlex.split(os.environ.get(variable, default))


def installed(pattern: str) -> Path | None:
    """pip hides the user's packages from a build's imports, but not from `site`."""
    folders = [*sys.path, *site.getsitepackages(), site.getusersitepackages()]
    return next((path for folder in folders for path in Path(folder).glob(pattern)), None)


def find_toolkit() -> Toolkit:
    if CUDA == "0":
        return Toolkit(missing_because="GRAPHPATH_CUDA was 0")
    if sys.platform != "linux":
        return Toolkit(missing_because="it is built on Linux only")
    named = CUDA not in ("", "1")
    if not named and (nvcc := shutil.which("nvcc")):
        return Toolkit(nvcc)
    if not CUDA and not shutil.which("nvidia-smi"):
        reason = "there was neither nvcc nor an NVIDIA driver. Reinstall with GRAPHPATH_CUDA=1"
        return Toolkit(missing_because=reason)
    about_torch = installed("torch/version.py")
    version = CUDA if named else about_torch and runpy.run_path(str(about_torch))["cuda"]
    version = version or FIRST_CUDA_WHEELS
    if not re.fullmatch(r"\d+\.\d+", version):
        sys.exit(f"GRAPHPATH_CUDA must be 0, 1 or a version such as 13.0, not {version!r}.")
    if float(version) < float(FIRST_CUDA_WHEELS):
        return Toolkit(
            missing_because=f"pip has no nvcc for CUDA {version}. Reinstall with one on the path, "
            f"or with GRAPHPATH_CUDA={FIRST_CUDA_WHEELS} if nvidia-smi shows that version or later"
        )
    wheels = f"cuda-toolkit[nvcc,cccl,cudart,crt,nvvm]=={version}.*"
    fetched = installed(f"nvidia/cu{version.split('.')[0]}/bin/nvcc")
    return Toolkit(fetched and str(fetched), (wheels,), f"the build's environment lacked {wheels}")


def compile_module(folder: Path, output: Path, toolkit: Toolkit) -> None:
    common = [*words("CXX", "c++"), "-std=c++17", "-O3", "-fPIC", "-pthread"]
    common += ["-fvisibility=hidden", "-ffp-contract=fast", *words("CXXFLAGS")]
    python = [f"-I{pybind11.get_include()}", f"-I{sysconfig.get_path('include')}"]
    units = {name: [*common, f"{SOURCES}/{name}.cpp"] for name in ("cpu", "columns", "host_grid")}
    units["module"] = [*common, *python, "-O1", f"{SOURCES}/module.cpp"]
    for lanes, flags in INSTRUCTION_SETS.items():
        source = f"{SOURCES}/simd_kernels.cpp"
        units[f"simd{lanes}"] = [*common, *flags, f"-DGP_LANES={lanes}", source]
    libraries = ["-undefined", "dynamic_lookup"] if sys.platform == "darwin" else ["-ldl"]
    if nvcc := toolkit.nvcc:
        flags = ["-std=c++17", "-O3", "-Xcompiler=-fPIC", *(words("NVCCFLAGS") or CUDA_TARGETS)]
        units["cuda"] = [nvcc, *flags, f"{SOURCES}/cuda.cu"]
        libraries += [*cuda_library_flags(nvcc), "-lcudart_static", "-ldl", "-lrt"]
        libraries.append("-Wl,--exclude-libs,ALL")  # torch has its own CUDA runtime
    else:  # pip shows a build's output only if it fails, so the module keeps the reason too
        print(f"The CUDA kernels are left out: {toolkit.missing_because}.", file=sys.stderr)
        units["module"].append(f"-DGP_NO_CUDA={json.dumps(toolkit.missing_because)}")

    def command(arguments: list[str]) -> str:
        return "  run = " + shlex.join(arguments).replace("$", "$$")

    objects = [f"{name}.o" for name in units]
    lines = ["rule compile", "  command = $run -MD -MF $out.d -c -o $out", "  depfile = $out.d"]
    lines += ["rule link", "  command = $run -o $out"]
    for name, arguments in units.items():
        lines += [f"build {name}.o: compile", command(arguments)]
    lines += [f"build module: link {' '.join(objects)}"]
    lines += [command([*common, "-shared", *objects, *libraries]), ""]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "build.ninja").write_text("\n".join(lines))
    program = shutil.which("ninja", path=ninja.BIN_DIR) or "ninja"
    subprocess.run([program, "-C", folder], check=True)
    output.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(folder / "module", output)


def cuda_library_flags(nvcc: str) -> list[str]:
    """Where nvcc itself would look, since the one on PATH may be a wrapper."""
    plan = subprocess.run([nvcc, "--dryrun", "any.o"], capture_output=True, text=True).stderr
    lines = [line.partition("=")[2] for line in plan.splitlines() if "LIBRARIES=" in line]
    flags = shlex.split(" ".join(lines))
    # NVIDIA's wheels have `lib` where their nvcc looks for `lib64`.
    return flags + [flag.removesuffix("64") for flag in flags if flag.endswith("lib64")]


class BuildKernel(build_ext):
    def build_extension(self, extension: Extension) -> None:
        output = Path(self.get_ext_fullpath(extension.name))
        attempts = [TOOLKIT]
        if CUDA_IS_REQUIRED and not TOOLKIT.nvcc:
            sys.exit(f"The CUDA kernels cannot be built: {TOOLKIT.missing_because}.")
        if TOOLKIT.nvcc and not CUDA_IS_REQUIRED:
            reason = f"the build with {TOOLKIT.nvcc} failed. GRAPHPATH_CUDA=1 shows its errors"
            attempts.append(Toolkit(missing_because=reason))
        for attempt in attempts:
            try:
                return compile_module(Path(self.build_temp), output, attempt)
            except (OSError, subprocess.CalledProcessError) as error:
                if attempt is attempts[-1] and not extension.optional:
                    raise
                part = "CUDA" if attempt.nvcc else "native"
                self.warn(f"The {part} kernel did not build ({error}); PyTorch will stand in.")


TOOLKIT, CUDA_IS_REQUIRED = find_toolkit(), CUDA not in ("", "0")
# A top-level module, so that a checkout's source folder cannot hide the installed binary.
KERNEL = Extension(
    "_graphpath_native", ["csrc/module.cpp"], optional=NATIVE != "1" and not CUDA_IS_REQUIRED
)
PLUGINS = ["graphpath_plugins", *(f"graphpath_plugins.{p}" for p in find_packages("plugins"))]

setup(
    packages=[*find_packages(include=["graphpath", "graphpath.*"]), *PLUGINS],
    package_dir={"graphpath": "graphpath", "graphpath_plugins": "plugins"},
    ext_modules=[] if NATIVE == "0" else [KERNEL],
    setup_requires=[] if NATIVE == "0" else list(TOOLKIT.wheels),
    cmdclass={"build_ext": BuildKernel},
)
