"""An import's bad rows as a CSV file that can be mended and imported."""

import csv
import io
from collections.abc import Iterable, Iterator

from apps.campaigns.imports.checking import Summary
from apps.campaigns.imports.columns import REPORT_COLUMNS
from apps.campaigns.imports.models import Import
from apps.campaigns.imports.rows import FORMULA_STARTS

PAGE = 500


def bad_rows(job: Import) -> Iterator[str]:
    titles = [title for title, _ in Summary(**job.summary).columns]
    yield "\ufeff" + _as_csv([[*REPORT_COLUMNS, *titles]])  # Without the mark, Excel does not read it as UTF-8.
    after = 0
    while faults := list(job.faults.filter(line__gt=after).order_by("line")[:PAGE]):
        yield _as_csv([str(fault.line), fault.problem, *fault.cells] for fault in faults)
        after = faults[-1].line


def _as_csv(rows: Iterable[list[str]]) -> str:
    text = io.StringIO()
    kept_as_text = ([f"'{cell}" if cell.startswith(FORMULA_STARTS) else cell for cell in row] for row in rows)
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(kept_as_text)
    return text.getvalue()
