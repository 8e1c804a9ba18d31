"""Brings the catalogues in i18n/locales/ in line with the code. With --check, only says what is wrong."""

import ast
import io
import re
import string
import sys
from collections.abc import Iterator
from pathlib import Path

from babel.messages import Catalog, Message, pofile
from jinja2 import Environment, nodes

from i18n.languages import ENGLISH, LANGUAGES
from i18n.messages import LOCALES, STORED

ROOT = Path(__file__).parent.parent
PACKAGES = ("adapters", "agent", "bot", "memory", "scheduler")
MARKERS = {"english": 1, "tr": 1, "tr_noop": 1, "tr_plural": 2}  # how many of the arguments are texts
COMMAND = re.compile(r"(?<![A-Za-z0-9_/:.}])/[a-z]+")
HEADER = """\
# Mynah's messages in {name}. The translations are model-written; corrections are welcome.
msgid ""
msgstr ""
"Language: {language}\\n"
"Content-Type: text/plain; charset=utf-8\\n"
"Plural-Forms: {plural_forms}\\n"

"""
Id = str | tuple[str, str]
Use = tuple[str, str]  # the file, and the marker


def fields(text: str) -> set[tuple[str, str | None, str | None]]:
    return {(name, spec, how) for _, name, spec, how in string.Formatter().parse(text) if name is not None}


def extract(faults: list[str]) -> dict[Id, list[Use]]:
    """Each message, with its uses."""
    found: dict[Id, list[Use]] = {}
    for path in sorted(path for package in PACKAGES for path in (ROOT / package).rglob("*.py")):
        source, name = path.read_text(), str(path.relative_to(ROOT))
        for node in ast.walk(ast.parse(source)) if "i18n" in source else ():
            if not (
                isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in MARKERS
            ):
                continue
            arguments = node.args[: MARKERS[node.func.id]]
            texts = [str(one.value) for one in arguments if isinstance(one, ast.Constant)]
            if texts != [] and len(texts) == len(arguments):
                found.setdefault(texts[0] if len(texts) == 1 else (texts[0], texts[1]), []).append(
                    (name, node.func.id)
                )
                given = {keyword.arg for keyword in node.keywords} | {"count"}
                if (node.keywords or node.func.id == "tr") and {
                    field[0] for field in fields(" ".join(texts))
                } - given:
                    faults.append(f"{name}:{node.lineno}: a placeholder is given no value")
            elif any(isinstance(one, ast.JoinedStr | ast.BinOp | ast.IfExp) for one in arguments):
                faults.append(f"{name}:{node.lineno}: a message must be one plain string")
    for path in sorted(ROOT.glob("bot/features/*/templates/**/*.html")):
        for call in Environment().parse(path.read_text()).find_all(nodes.Call):
            if isinstance(call.node, nodes.Name) and call.node.name in MARKERS:
                given_texts = call.args[: MARKERS[call.node.name]]
                if texts := [one.value for one in given_texts if isinstance(one, nodes.Const)]:
                    use = str(path.relative_to(ROOT)), call.node.name
                    found.setdefault(texts[0] if len(texts) == 1 else (texts[0], texts[1]), []).append(use)
    return found


def read(language: str) -> Catalog:
    path = LOCALES / f"{language}.po"
    return pofile.read_po(
        io.BytesIO(path.read_bytes() if path.exists() else b""), language, abort_invalid=True
    )


def updated(old: Catalog, messages: dict[Id, list[Use]]) -> Catalog:
    new = Catalog(old.locale)
    for id_, uses in messages.items():
        known = old.get(id_)
        empty = "" if isinstance(id_, str) else ("",) * new.num_plurals
        text = known.string if known and known.id == id_ and not known.fuzzy else empty
        comments = [STORED] if any(marker == "english" for _, marker in uses) else []
        new.add(id_, text, [(uses[0][0], None)], auto_comments=comments).flags.clear()  # type: ignore[list-item]
    return new


def write(catalogue: Catalog) -> None:
    """Without dates or line numbers, so that it changes only when a message does."""
    language = str(catalogue.locale)
    body = io.BytesIO()
    pofile.write_po(body, catalogue, width=0, omit_header=True, include_lineno=False)
    header = HEADER.format(name=LANGUAGES[language], language=language, plural_forms=catalogue.plural_forms)
    (LOCALES / f"{language}.po").write_text(header + body.getvalue().decode().rstrip() + "\n")


def fault_of(message: Message) -> str:
    source = message.id if isinstance(message.id, str) else message.id[1]
    forms = [message.string or ""] if isinstance(message.id, str) else list(message.string or [""])
    for form in map(str, forms):
        if not form:
            return "is not translated"
        try:
            if fields(form) != fields(source):
                return "has other placeholders"
        except ValueError:
            return "has a stray brace"
        if not set(COMMAND.findall(source)) <= set(re.findall("/[a-z]+", form)):
            return "lacks a command"
        if any(form.count(mark) != source.count(mark) for mark in ("`", "**")):
            return "has other Markdown"
    return ""


def faults_of(catalogue: Catalog, messages: dict[Id, list[Use]]) -> Iterator[str]:
    name = f"{catalogue.locale}.po"
    yield from (
        f"{name}: {old.id!r} is no longer used" for old in catalogue if old.id and old.id not in messages
    )
    for message in updated(catalogue, messages):
        if message.id and (old := catalogue.get(message.id)) and old.auto_comments != message.auto_comments:
            yield f"{name}: {message.id!r} is used in another way now"
        if message.id and (fault := fault_of(message)):
            yield f"{name}: {message.id!r} {fault}"


def main() -> int:
    faults: list[str] = []
    messages = extract(faults)
    for language in (code for code in LANGUAGES if code != ENGLISH):
        if "--check" not in sys.argv:
            write(updated(read(language), messages))
        faults += faults_of(read(language), messages)
    if faults:
        print(*faults, "Run `python -m scripts.translations`, and fill in i18n/locales/*.po.", sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
