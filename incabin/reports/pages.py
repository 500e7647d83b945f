"""Self-contained HTML pages: they open offline and fetch nothing."""

import base64
import hashlib
import math
from pathlib import Path

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from incabin.io.files import write_text


def write_page(
    path: Path, package: str, template: str, *, script: str | None = None, **content: object
) -> None:
    """Render a template from `package`'s `templates` folder, which extends `page.html`.

    The page may run that one `script`, and no other.
    """
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("incabin.reports")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"embedded": _embedded, "number": _number, "percent": _percent}
    code = environment.get_template(script).render() if script else ""
    digest = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    write_text(path, environment.get_template(template).render(content, script=code, script_digest=digest))


def _embedded(picture: bytes) -> str:
    kind = "png" if picture.startswith(b"\x89PNG") else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"


def _number(value: float | None, decimals: int = 0) -> str:
    return "\N{EN DASH}" if value is None or math.isnan(value) else f"{value:z,.{decimals}f}"


def _percent(share: float | None) -> str:
    return _number(None if share is None else 100 * share, 1)
