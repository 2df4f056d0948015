"""An arm: a layer of config, with the files that it names."""

import codecs
import os
import shutil
import tomllib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

MAX_BYTES = 512 << 20


class Arm:
    """Reads the layer and its includes. A `ValueError` says what is wrong with them."""

    def __init__(self, file: str) -> None:
        self.file = Path(os.path.abspath(os.path.expanduser(file)))
        self.values: set[tuple[str, str]] = set()
        """Each text in the layers, with the key that it stands under."""
        self._rows: dict[str, dict[str, Any]] = {}
        self._layers: set[Path] = set()
        self._paths: set[Path] = set()
        self._read(self.file)
        self._root = Path(os.path.commonpath([path.parent for path in self._paths]))
        self._files = self._list_files()

    def mounted_rows(self) -> list[str]:
        """The rows that the arm gives a plugin, or switches on."""
        return [name for name, row in self._rows.items() if row.get("enabled", "use" in row) is True]

    def copy_to(self, folder: Path) -> PurePosixPath:
        """Copies the files so that their paths still hold. Gives the layer's path from `folder`."""
        for file in self._files:
            copy = folder / file.relative_to(self._root)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)
        return PurePosixPath(self.file.relative_to(self._root).as_posix())

    def _read(self, layer: Path) -> None:
        self._layers.add(layer)
        self._paths.add(layer)
        table = _parse(layer)
        for key, text in _texts("", table):
            self.values.add((key, text))
            path = _named_path(layer, key, text)
            if path is None:
                continue
            if key == "include" and path.is_file() and path not in self._layers:
                self._read(path)
            self._paths.add(path)
        rows = table.get("plugins")
        # dsh itself reports a layer of the wrong shape.
        for name, row in rows.items() if isinstance(rows, dict) else ():
            if isinstance(row, dict):
                self._rows.setdefault(name, {}).update(row)

    def _list_files(self) -> set[Path]:
        files: set[Path] = set()
        size = 0
        for path in self._paths:
            for file in _files_in(path):
                size += 0 if file in files else file.stat().st_size
                files.add(file)
                if size > MAX_BYTES:
                    raise ValueError(f"the files of the arm {self.file} are past {MAX_BYTES >> 20} MiB")
        return files


def _parse(layer: Path) -> dict[str, Any]:
    try:
        content = layer.read_bytes()
        is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return tomllib.loads(content.decode("utf-16" if is_utf16 else "utf-8-sig"))
    except (OSError, ValueError) as error:
        raise ValueError(f"cannot read the arm {layer}: {error}") from None


def _texts(key: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(key, item)
    elif isinstance(value, dict):
        for inner, item in value.items():
            yield from _texts(inner, item)


def _named_path(layer: Path, key: str, text: str) -> Path | None:
    """The file or folder that a value names from its layer. An absolute path is the container's."""
    if not text or text.startswith("~") or os.path.isabs(text):
        return None
    # A library of several plugins is named as `libx.so#name`.
    relative = text.partition("#")[0] if key == "use" else text
    path = Path(os.path.normpath(layer.parent / relative))
    if not os.path.exists(path):
        return None
    if key == "use" and path.name == "plugin.toml":
        path = path.parent
    if path not in layer.parents:
        return path
    # The arm's own folder may have tasks, their solutions and keys, none of which the agent may get.
    if key == "use":
        raise ValueError(f"{layer} lies in the folder of its plugin `{text}`; move it out of that")
    return None


def _files_in(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    for folder, folders, names in os.walk(path, followlinks=True):
        folders[:] = [name for name in folders if name not in (".git", "__pycache__")]
        files = (Path(folder, name) for name in names if name != ".env")
        yield from filter(Path.is_file, files)
