"""Every English template that can reach a report, found in the source."""

import ast
from pathlib import Path

import lunglens
from lunglens import clinical
from lunglens.findings import Call, Finding, display_name
from lunglens.reading.wording import NOT_EXCLUDED, templates
from lunglens.reporting.film_wording import UNNAMED
from lunglens.reporting.rewording import BUILT_IN_AUTHOR

SOURCE = Path(lunglens.__file__).parent


def said_in_reports():
    for path in sorted((SOURCE / "reporting").glob("*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            called = isinstance(node, ast.Call) and getattr(node.func, "attr", getattr(node.func, "id", ""))
            if called == "say" and isinstance(node.args[0], ast.Constant):
                yield node.args[0].value


def every_template():
    terms = [*map(display_name, Finding), *(call.value.replace("_", " ") for call in Call), *UNNAMED]
    return list(
        dict.fromkeys([*said_in_reports(), BUILT_IN_AUTHOR, *terms, NOT_EXCLUDED, *templates(), *clinical.wording()])
    )
