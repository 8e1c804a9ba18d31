"""Tells what an import brought, what it skipped, and what is left for the operator to do."""

from collections.abc import Iterator

from msgspec import Struct

from bot.features.importers.service import Importer


class Report(Struct):
    found: dict[str, int]
    new: dict[str, int] | None  # `None` for a dry run
    files: list[str]
    settings: list[str]
    skipped: list[str]
    notes: list[str]

    def lines(self) -> Iterator[str]:
        for kind, count in self.found.items():
            yield f"  {count:,} {kind}" + (f" ({self.new[kind]:,} new)" if self.new else "")
        yield from (f"  {name}" for name in self.files)
        yield from (f"  [{section}]" for section in self.settings)
        for heading, items in (("Skipped:", self.skipped), ("Notes:", self.notes)):
            if items:
                yield from ("", heading)
                yield from (f"  {item}" for item in items)


def report(importer: Importer, new: dict[str, int] | None, title: str, start_jobs: bool) -> Report:
    found = {"facts": len(importer.facts), "messages": sum(map(len, importer.bundle.messages.values()))}
    return Report(
        found=found | {"skills": len(importer.skills), "jobs": len(importer.jobs)},
        new=new,
        files=list(importer.files),
        settings=importer.sections,
        skipped=[importer.config.secrets.redact(line) for line in importer.bundle.skipped],
        notes=list(_notes(importer, title, start_jobs)),
    )


def _notes(importer: Importer, title: str, start_jobs: bool) -> Iterator[str]:
    unowned = len(importer.bundle.messages.get(None, ()))
    if importer.facts or unowned:
        what = f"Facts and {unowned:,} messages" if unowned else "Facts"
        operator = "the operator, so only `mynah chat` sees them; --owner names another account"
        yield f"{what} of no known owner go to {importer.owner or operator}."
    if importer.bundle.messages:
        yield "Tool calls, their results and attachments are not brought."
    if importer.skills or "SOUL.md" in importer.files:
        yield "Everyone who talks to Mynah gets the persona and the skills. Read them for private matters."
    if importer.files.keys() - {"SOUL.md"}:
        yield f"To use a *.{importer.bundle.source}.md file, read it and take that word out of its name."
    if importer.jobs and not start_jobs:
        yield f"Jobs are paused, so that none runs twice. Stop {title}, then import again with --start-jobs."
    if any(section.startswith("channels.") for section in importer.sections):
        yield f"Stop {title} before `mynah serve`, which has the same tokens. Then run `mynah doctor`."
    if importer.config.tables.get("retention", {}).get("days"):
        yield "[retention] will delete the messages that are past its time."
