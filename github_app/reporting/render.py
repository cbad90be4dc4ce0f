"""Fills in the templates of comments, check runs and pull requests."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from github_app import units
from github_app.reporting import text

_templates = Environment(
    loader=PackageLoader("github_app.reporting"),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {
    "prose": text.prose,
    "line": text.line,
    "cell": text.cell,
    "code": text.code,
    "block": text.block,
    "duration": units.duration,
    "tokens": units.tokens,
    "dollars": units.dollars,
}


def render(name: str, /, **values: object) -> str:
    body = _templates.get_template(f"{name}.md").render(values)
    return text.cut(body.strip(), text.BODY_LIMIT - 500)  # leaves room for a marker
