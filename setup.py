"""Compiles the kernels: every file named `_something.py` under tokwb/, side by side.

`TOKWB_CHECKED=1` builds them with bounds checks, on Cython's arrays and on C++'s containers.
"""

import os
import sys
import zlib
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

CHECKED = os.environ.get("TOKWB_CHECKED", "") not in ("", "0")
KERNELS = sorted(Path("tokwb").rglob("_[a-z]*.py"))
STAMP = Path("tokwb/kernel/built_from.txt")
# Cython's support for arrays is larger than most kernels, so it is compiled once for them all.
SUPPORT = "tokwb.kernel._support"
BUILD = Path("build", "checked" if CHECKED else "plain")
CORES = os.cpu_count() or 1

DIRECTIVES = {
    "boundscheck": CHECKED,
    "initializedcheck": CHECKED,
    "wraparound": False,
    "cdivision": True,
    "infer_types": True,
    "auto_pickle": False,
}


def extension(name: str, sources: list[str], language: str | None = None) -> Extension:
    return Extension(
        name,
        sources,
        language=language,
        define_macros=[("_GLIBCXX_ASSERTIONS", None)] * CHECKED,
        # Python's own flags ask for debug symbols, which are slow to make.
        extra_compile_args=[] if sys.platform == "win32" else ["-g1" if CHECKED else "-g0"],
    )


class BuildKernels(build_ext):
    """Compiles on every core, and notes what a build beside the source was made from."""

    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = self.parallel or CORES

    def copy_extensions_to_source(self) -> None:
        self.force = True  # the binary that is there may be newer, and built with other checks
        super().copy_extensions_to_source()
        STAMP.write_text(FINGERPRINTS)


# Taken before the build, so that an edit made while it runs still counts as one.
FINGERPRINTS = "".join(
    f"{zlib.crc32(source.read_bytes())} {source.relative_to('tokwb').as_posix()}\n"
    for source in [*KERNELS, *sorted(Path("tokwb").rglob("*.pxd"))]
)

if __name__ == "__main__":  # Cython's worker processes may import this file again
    kernels = [extension(".".join(k.with_suffix("").parts), [str(k)], "c++") for k in KERNELS]
    setup(
        cmdclass={"build_ext": BuildKernels},
        options={"build": {"build_base": str(BUILD)}},
        ext_modules=cythonize(
            [extension(SUPPORT, []), *kernels],
            compiler_directives=DIRECTIVES,
            shared_utility_qualified_name=SUPPORT,
            build_dir=str(BUILD),
            nthreads=CORES,
            quiet=True,
        ),
    )
