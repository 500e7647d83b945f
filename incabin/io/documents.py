"""JSON and YAML documents, checked against a declared type."""

import json
from pathlib import Path
from typing import Any

import yaml
from pydantic import TypeAdapter, ValidationError

from incabin.io.errors import UserError, some
from incabin.io.files import read_text, write_text

JSON_LIMIT_MB = 1000
YAML_LIMIT_MB, YAML_DEEPEST, YAML_MOST_VALUES = 1, 32, 1_000_000
METRICS_VERSION = 1
_NAMES = ("participant", "path")


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path, JSON_LIMIT_MB))
    except RecursionError as error:
        raise UserError(
            f"{path} is nested hundreds of levels deep, past the limit. Check the path."
        ) from error
    except ValueError as error:
        raise UserError(f"{path} is not valid JSON: {error}. Mend it, or export it again.") from error


def write_json(path: Path, document: object) -> None:
    write_text(path, json.dumps(document, indent=1, ensure_ascii=False) + "\n")


def read_yaml(path: Path, *, text: str | None = None) -> Any:
    """`text` stands in for the file's content."""
    try:
        return yaml.load(text or read_text(path, YAML_LIMIT_MB), _FaithfulLoader)
    except (yaml.YAMLError, ValueError) as error:
        raise UserError(f"{path} cannot be read as YAML: {error}") from error


def write_yaml(path: Path, document: object) -> None:
    write_text(path, yaml.safe_dump(document, sort_keys=False, default_flow_style=None, allow_unicode=True))


class _FaithfulLoader(yaml.SafeLoader):
    """PyYAML keeps the last of two equal keys in silence, and reads the participant 010 as the number 8."""

    def __init__(self, stream: str) -> None:
        super().__init__(stream)
        self.depth, self.values = 0, 0
        self.sizes: dict[yaml.Node | None, int] = {}

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        """An alias counts as all that it stands for, as a few lines of them can make billions of values."""
        if self.depth == YAML_DEEPEST:
            raise yaml.YAMLError(f"it is nested more than {YAML_DEEPEST} levels deep, the limit.")
        before, is_alias = self.values, self.check_event(yaml.AliasEvent)
        self.depth += 1
        node = super().compose_node(parent, index)
        self.depth -= 1
        self.values += self.sizes.get(node, YAML_MOST_VALUES) if is_alias else 1
        self.sizes.setdefault(node, self.values - before)
        if self.values > YAML_MOST_VALUES:
            raise yaml.YAMLError(f"its aliases make more than {YAML_MOST_VALUES:,} values, the limit.")
        return node

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        mapping = super().compose_mapping_node(anchor)
        seen = set()
        for key, value in mapping.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.YAMLError(f"line {key.start_mark.line + 1} repeats the key {key.value!r}.")
                seen.add(key.value)
                if (
                    key.value in _NAMES
                    and isinstance(value, yaml.ScalarNode)
                    and not value.tag.endswith("null")
                ):
                    value.tag = self.DEFAULT_SCALAR_TAG
        return mapping


def validated[T](document: object, kind: type[T], path: Path) -> T:
    try:
        return TypeAdapter(kind).validate_python(document)
    except ValidationError as error:
        problems = (
            f"{'.'.join(map(str, problem['loc'])) or 'the file'}: "
            + ("unknown key" if problem["type"] in _UNKNOWN_KEY else problem["msg"])
            for problem in error.errors(include_input=False)
        )
        raise UserError(f"{path} needs mending at {some(problems, most=4)}.") from error


_UNKNOWN_KEY = ("extra_forbidden", "unexpected_keyword_argument")


def read_versioned(path: Path, version: int) -> dict[str, Any]:
    """Read a JSON file that incabin wrote, and refuse one from a later release."""
    document = read_json(path)
    found = document.pop("format_version", None) if isinstance(document, dict) else None
    if not isinstance(found, int):
        raise UserError(f"{path} has no format_version, so incabin did not write it. Check the path.")
    if found > version:
        raise UserError(f"{path} has format {found}, and this incabin reads up to {version}. Upgrade it.")
    return document


def write_metrics(folder: Path, scores: dict[str, float], *, synthetic: bool) -> None:
    write_json(folder / "metrics.json", {"format_version": METRICS_VERSION, "synthetic": synthetic} | scores)


def read_metrics(folder: Path) -> dict[str, float]:
    return read_versioned(folder / "metrics.json", METRICS_VERSION)
