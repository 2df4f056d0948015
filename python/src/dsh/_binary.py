"""Which dsh to start."""

from importlib import metadata
from pathlib import Path


def default_binary() -> str:
    """The dsh that was installed with this package, if one was; else the name to look up on PATH."""
    try:
        files = metadata.files("dsh-sdk") or []
    except metadata.PackageNotFoundError:
        files = []
    carried = (Path(str(file.locate())) for file in files if file.name in ("dsh", "dsh.exe"))
    return next((str(path.resolve()) for path in carried if path.is_file()), "dsh")
