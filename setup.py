"""Builds the optional native kernel, which does not link against torch.

GRAPHPATH_NATIVE=0 skips it and =1 makes a failure fatal; GRAPHPATH_CUDA does the same for the CUDA
part. CXX, CXXFLAGS and NVCCFLAGS are honoured.
"""

import os
import platform
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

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


def words(variable: str, default: str = "") -> list[str]:
    return shlex.split(os.environ.get(variable, default))


def openmp_flags(compiler: list[str]) -> list[str]:
    probe = [*compiler, "-fopenmp", "-x", "c++", "-", "-o", os.devnull]
    program = b"#include <omp.h>\nint main() { return omp_get_max_threads(); }"
    # On macOS a second OpenMP runtime beside torch's aborts the process.
    usable = subprocess.run(probe, input=program, capture_output=True).returncode == 0
    return ["-fopenmp"] if usable and sys.platform != "darwin" else []


def compile_module(folder: Path, output: Path, nvcc: str | None) -> None:
    compiler = words("CXX", "c++")
    common = [*compiler, "-std=c++17", "-O3", "-fPIC", "-fvisibility=hidden", "-ffp-contract=fast"]
    common += [*openmp_flags(compiler), *words("CXXFLAGS")]
    python = [f"-I{pybind11.get_include()}", f"-I{sysconfig.get_path('include')}"]
    units = {name: [*common, f"{SOURCES}/{name}.cpp"] for name in ("cpu", "columns", "host_grid")}
    units["module"] = [*common, *python, "-O1", f"{SOURCES}/module.cpp"]
    for lanes, flags in INSTRUCTION_SETS.items():
        source = f"{SOURCES}/simd_kernels.cpp"
        units[f"simd{lanes}"] = [*common, *flags, f"-DGP_LANES={lanes}", source]
    libraries = ["-undefined", "dynamic_lookup"] if sys.platform == "darwin" else []
    if nvcc:
        units["module"].append("-DGP_CUDA")
        flags = ["-std=c++17", "-O3", "-Xcompiler=-fPIC", *(words("NVCCFLAGS") or CUDA_TARGETS)]
        units["cuda"] = [nvcc, *flags, f"{SOURCES}/cuda.cu"]
        libraries += [*cuda_library_flags(nvcc), "-lcudart_static", "-ldl", "-lrt", "-lpthread"]
        libraries.append("-Wl,--exclude-libs,ALL")  # torch has its own CUDA runtime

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
    return shlex.split(" ".join(lines))


class BuildKernel(build_ext):
    def build_extension(self, extension: Extension) -> None:
        output = Path(self.get_ext_fullpath(extension.name))
        cuda = os.environ.get("GRAPHPATH_CUDA")
        nvcc = shutil.which("nvcc") if cuda != "0" else None
        attempts = ["nvcc"] if cuda == "1" else [nvcc, None] if nvcc else [None]
        for attempt in attempts:
            try:
                return compile_module(Path(self.build_temp), output, attempt)
            except (OSError, subprocess.CalledProcessError) as error:
                if attempt == attempts[-1] and (not extension.optional or cuda == "1"):
                    raise
                part = "CUDA" if attempt else "native"
                self.warn(f"The {part} kernel did not build ({error}); PyTorch will stand in.")


NATIVE = os.environ.get("GRAPHPATH_NATIVE")
# A top-level module, so that a checkout's source folder cannot hide the installed binary.
KERNEL = Extension("_graphpath_native", ["csrc/module.cpp"], optional=NATIVE != "1")
PLUGINS = ["graphpath_plugins", *(f"graphpath_plugins.{p}" for p in find_packages("plugins"))]

setup(
    packages=[*find_packages(include=["graphpath", "graphpath.*"]), *PLUGINS],
    package_dir={"graphpath": "graphpath", "graphpath_plugins": "plugins"},
    ext_modules=[] if NATIVE == "0" else [KERNEL],
    cmdclass={"build_ext": BuildKernel},
)
