"""An import's bad rows as a CSV file that can be mended and imported."""

from collections.abc import Iterator

from apps.campaigns.imports import cells
from apps.campaigns.imports.checking import Summary
from apps.campaigns.imports.columns import REPORT_COLUMNS
from apps.campaigns.imports.models import Import

PAGE = 500


def bad_rows(job: Import) -> Iterator[str]:
    titles = [title for title, _ in Summary(**job.summary).columns]
    yield cells.BOM + cells.as_csv([[*REPORT_COLUMNS, *titles]])
    after = 0
    while faults := list(job.faults.filter(line__gt=after).order_by("line")[:PAGE]):
        yield cells.as_csv([str(fault.line), fault.problem, *fault.cells] for fault in faults)
        after = faults[-1].line
