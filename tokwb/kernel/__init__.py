"""Compiled parts that no single algorithm owns: the encoder, the decoder and their tables.

Files named `_something.py` are Python that Cython compiles. They skip bounds checks, so whatever
comes from a file or a caller is checked before it reaches them. The `.pxd` files hold what several
of them inline.
"""

import os
from importlib.machinery import ExtensionFileLoader, PathFinder

from tokwb.errors import TokwbError


def _edited_since_build() -> list[str]:
    """The kernel sources that no longer match their binaries, or have none.

    Only a build beside the source leaves the list of checksums, so a wheel has nothing to check.
    """
    stamp = os.path.join(__path__[0], "built_from.txt")
    if not os.path.exists(stamp):
        return []
    from zlib import crc32

    def checksum(name: str) -> str | None:
        try:
            with open(os.path.join(os.path.dirname(__path__[0]), name), "rb") as source:
                return str(crc32(source.read()))
        except FileNotFoundError:
            return None

    with open(stamp) as lines:
        built = {name: noted for noted, name in map(str.split, lines)}
    package = os.path.dirname(__path__[0])
    kernels = {
        os.path.relpath(os.path.join(folder, file), package).replace(os.sep, "/")
        for folder, _, files in os.walk(package)
        for file in files
        if file[0] == "_" and file[1:2].islower() and file.endswith(".py")
    }
    return sorted(name for name in kernels.union(built) if checksum(name) != built.get(name))


_HOW_TO_BUILD = "In the folder that holds pyproject.toml, run: pip install -e ."
_found = PathFinder.find_spec(f"{__name__}._encoder", __path__)
if _found is None or not isinstance(_found.loader, ExtensionFileLoader):
    raise TokwbError(f"this copy of tokwb is not built. {_HOW_TO_BUILD}  (it needs a C++ compiler)")
if _edited := _edited_since_build():
    raise TokwbError(
        f"{', '.join(_edited)} changed after tokwb was built. {_HOW_TO_BUILD}  "
        "(or, to compile only what changed: python setup.py build_ext --inplace)"
    )
