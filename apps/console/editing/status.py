"""How templates and layouts stand, in words."""

from apps.catalog.models import Layout, Template


def of_template(template: Template) -> str:
    return f"{template.live} is live" + (", with unpublished changes" if template.has_unpublished_changes else "")


def of_layout(layout: Layout) -> str:
    if not layout.live:
        return "Not published"
    return "Live" if layout.live == layout.draft else "Live, with unpublished changes"
