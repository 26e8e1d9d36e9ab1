from datetime import datetime

from django import template
from django.utils.html import format_html

register = template.Library()


@register.filter
def when(at: datetime) -> str:
    from apps.recipients.browsing import moment  # It imports Unfold, whose own import loads every tag library.

    return format_html('<time datetime="{}">{}</time>', at.isoformat(), moment(at))
