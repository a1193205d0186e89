"""Small pieces of pages. Each state has a word and a shape as well as a colour."""

from datetime import date
from functools import cache

from django import template
from django.template import Context
from django.templatetags.static import static
from django.urls import reverse
from django.utils.formats import date_format
from django.utils.html import format_html

from lunglens.findings import display_name
from lunglens.web.models import Case, Priority

register = template.Library()

_PRIORITIES = {
    Priority.URGENT: ("bad", "urgent"),
    Priority.TODAY: ("warn", "clock"),
    Priority.FINDINGS: ("warn", "flag"),
    Priority.UNREAD: ("unsure", "unread"),
    Priority.REVIEW: ("unsure", "unsure"),
    Priority.WAITING: ("plain", "layers"),
    Priority.ROUTINE: ("plain", "clear"),
}
_STATES = {
    "positive": ("warn", "flag"),
    "uncertain": ("unsure", "unsure"),
    "negative": ("plain", "clear"),
    "not_assessed": ("plain", "unread"),
}


@register.simple_tag
@cache
def icon(name: str) -> str:
    return format_html(
        '<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>', static("workstation/icons.svg"), name
    )


def _badge(tone: str, shape: str, text: str) -> str:
    return format_html('<span class="badge {}">{}{}</span>', tone, icon(shape), text)


@register.simple_tag
def priority_badge(case: Case) -> str:
    priority = Priority(case.priority)
    return _badge(*_PRIORITIES[priority], priority.label)


@register.simple_tag
def priority_icon(case: Case) -> str:
    return icon(_PRIORITIES[Priority(case.priority)][1])


@register.filter
def priority_tone(case: Case) -> str:
    return _PRIORITIES[Priority(case.priority)][0]


@register.simple_tag
def call_badge(call: str) -> str:
    return _badge(*_STATES[call], words(call))


@register.filter
def call_tone(call: str) -> str:
    return _STATES[call][0]


@register.simple_tag(takes_context=True)
def link(context: Context, text: str, name: str) -> str:
    """A navigation link that knows when it is the page on show."""
    address = reverse(name)
    is_here = getattr(context.get("request"), "path", None) == address
    return format_html('<a href="{}" aria-current="page">{}</a>' if is_here else '<a href="{}">{}</a>', address, text)


@register.filter
def words(name: object) -> str:
    """A finding, zone or other code as the start of a sentence."""
    text = display_name(str(name))
    return text[:1].upper() + text[1:]


@register.filter
def percent(share: float) -> str:
    """A probability is never shown as certainty."""
    return "<1%" if share < 0.005 else ">99%" if share > 0.995 else f"{share:.0%}"


@register.filter
def day(iso: str) -> str:
    return date_format(date.fromisoformat(iso), "j M Y") if iso else ""


@register.filter
def age(years: float | None) -> str:
    if years is None:
        return ""
    if years < 2 / 12:
        return f"{round(years * 365.25)} d"
    return f"{int(years * 12 + 0.01)} mo" if years < 2 else f"{int(years)} y"
