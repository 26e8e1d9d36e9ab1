import tempfile
from pathlib import Path
from typing import IO, Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from apps.campaigns.imports.checking import Summary, check
from apps.campaigns.imports.tables import Refused
from apps.campaigns.imports.writing import write
from apps.recipients import topics
from notifier.errors import Invalid


class Command(BaseCommand):
    help = "Create and update recipients from a spreadsheet."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        importer = actions.add_parser("import", help="Check a CSV or XLSX file, then import its good rows.")
        importer.add_argument("file", type=Path)
        importer.add_argument("--topic", metavar="KEY", help="Also subscribe everybody to this topic.")
        importer.add_argument("--dry-run", action="store_true", help="Show what it would do, and write nothing.")
        importer.add_argument("--encoding", metavar="NAME", default="", help="Of a CSV file that is not UTF-8.")
        importer.add_argument("--sheet", metavar="NAME", default="", help="Of a workbook that has several lists.")

    def handle(self, *args: Any, file: Path, topic: str | None, dry_run: bool, **options: Any) -> None:
        summary = Summary()
        with tempfile.TemporaryFile("w+", encoding="utf-8", newline="\n") as staged:
            try:
                topic = "" if topic is None else topics.key(topic)
                with file.open("rb") as source:
                    self._check(source, staged, summary, options["encoding"], options["sheet"])
            except OSError as error:
                raise CommandError(f"Cannot read {file}: {error.strerror or 'it is not a regular file'}.") from None
            except (Refused, Invalid) as error:
                raise CommandError(f"Nothing was imported. {error}") from None
            self._describe(summary, dry_run)
            if not summary.good:
                raise CommandError("Nothing was imported. Every row is bad.")
            if not dry_run:
                self._write(staged, topic)
        self.stdout.write(f"{'Would import' if dry_run else 'Imported'} {summary.in_words()}.")

    def _check(self, source: IO[bytes], staged: IO[str], summary: Summary, encoding: str, sheet: str) -> None:
        for batch in check(source, summary, encoding=encoding, sheet=sheet):
            print(batch.good, batch.patches, file=staged)
            for fault in batch.faults:
                self.stderr.write(_printable(f"Line {fault.line}: {fault.problem}"))
            self._progress(f"Checked {summary.good + summary.bad:,} rows")

    def _write(self, staged: IO[str], topic: str) -> None:
        staged.seek(0)
        written = 0
        for line in staged:
            rows, _, patches = line.partition(" ")
            write(patches, topic)
            written += int(rows)
            self._progress(f"Written {written:,} rows")

    def _describe(self, summary: Summary, with_rows: bool) -> None:
        columns = [field or f"attribute “{title}”" for title, field in summary.columns]
        rows = [f"Line {line}: {' | '.join(cells)}" for line, cells in summary.first_rows if with_rows]
        for line in (f"Columns: {', '.join(columns)}", *rows, *summary.notes):
            encoding = getattr(self.stdout, "encoding", None) or "utf-8"
            self.stdout.write(_printable(line).encode(encoding, "backslashreplace").decode(encoding))

    def _progress(self, text: str) -> None:
        if self.stderr.isatty():
            self.stderr.write(f"{text}\x1b[K", style_func=str, ending="\r")


def _printable(text: str) -> str:
    """A cell must not be able to send escape codes to the terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
