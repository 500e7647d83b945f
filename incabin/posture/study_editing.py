"""Changes one recording's entry in a study file, and keeps the rest as the user wrote it, comments too."""

import io
import os
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from incabin.io.documents import YAML_LIMIT_MB
from incabin.io.files import read_text, sole_writer_of, write_text
from incabin.posture.study import Setup, Study


def update_entry(path: Path, recording: Path, changes: dict[str, Any]) -> Setup:
    """The file is written only if the result is a sound study."""
    editor = YAML()
    editor.preserve_quotes, editor.default_flow_style = True, None
    editor.indent(sequence=4, offset=2)
    with sole_writer_of(path):
        listed = list(Study(path).setups) if path.exists() else []
        document = editor.load(
            read_text(path, YAML_LIMIT_MB) if path.exists() else "format_version: 1\nrecordings:"
        )
        document["recordings"] = entries = document["recordings"] or []
        if recording.resolve() in listed:
            entry = entries[listed.index(recording.resolve())]
            # A point that was not picked again may belong to another rotation, or another place of the seat.
            if "head_restraint_point_mm" not in changes:
                entry.pop("head_restraint_point_mm", None)
            entry.update(changes)
        else:
            relative = Path(os.path.relpath(recording.resolve(), path.parent.resolve()))
            entries.append({"path": relative.as_posix(), **changes})
        editor.dump(document, text := io.StringIO())
        setup = Study(path, text.getvalue()).setup_of(recording)
        write_text(path, text.getvalue())
    return setup
