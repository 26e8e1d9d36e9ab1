"""A draft's page: its audience, previews and tests, and the step that starts it."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import messages
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils import timezone

from apps.campaigns.models import Campaign
from apps.console.campaigning import reviewing, wording
from apps.console.campaigning.access import allow, page_of
from apps.console.campaigning.reviewing import Message, Review
from apps.console.editing import trials
from apps.console.pages import log
from apps.history.frames import framed_email
from notifier.errors import Conflict, Invalid


def _piece(view: Callable[[HttpRequest, Campaign, Review], HttpResponse]) -> Callable[..., HttpResponse]:
    """For what the page loads into itself."""

    @wraps(view)
    def reviewed(request: HttpRequest, campaign: Campaign) -> HttpResponse:
        if campaign.status != Campaign.Status.DRAFT:
            return _note(request, "This is no longer a draft. Reload the page.")
        try:
            return view(request, campaign, Review(campaign))
        except Invalid as error:
            return _note(request, " ".join(problem.message for problem in error.problems))

    return reviewed


@allow("GET")
def page(request: HttpRequest, campaign: Campaign) -> HttpResponse:
    context: dict[str, Any] = {"runs": _runs(campaign)}
    try:
        review = Review(campaign)
    except Invalid as error:
        context |= {"faults": list(map(wording.sentence, error.problems))}
        context |= {"facts": wording.facts(campaign.plan, campaign.templates)}
    else:
        context |= {"review": review, "faults": review.faults(), "facts": wording.facts(review.plan, review.templates)}
    return TemplateResponse(request, "notifier/campaigning/review.html", context)


@allow("GET")
@_piece
def reach(request: HttpRequest, campaign: Campaign, review: Review) -> HttpResponse:
    return TemplateResponse(request, "notifier/campaigning/reach.html", review.reach())


@allow("GET")
@_piece
def preview(request: HttpRequest, campaign: Campaign, review: Review) -> HttpResponse:
    message = _message(request, review)
    context = {"message": message, "shown": review.preview(message)}
    context["to"] = trials.remembered(request.user)[message.channel]
    return TemplateResponse(request, "notifier/campaigning/preview.html", context)


@allow("GET")
@_piece
def frame(request: HttpRequest, campaign: Campaign, review: Review) -> HttpResponse:
    return framed_email(review.preview(_message(request, review))["html"])


@allow("POST", "test")
@_piece
def test(request: HttpRequest, campaign: Campaign, review: Review) -> HttpResponse:
    template, channel, locale = _message(request, review)
    to = request.POST.get("to", "")
    trials.send(
        template, review.params(template), by=request.user, channel=channel, to=to, locale=locale, about=campaign
    )
    return _outcome(request)


@allow("GET", "test")
def test_outcome(request: HttpRequest, campaign: Campaign) -> HttpResponse:
    return _outcome(request)


@allow("GET POST", "start")
def start(request: HttpRequest, campaign: Campaign) -> HttpResponse:
    reviewed = request.GET.get("reviewed", "")
    try:
        if campaign.status != Campaign.Status.DRAFT:
            raise Conflict("This campaign is no longer a draft.")
        review = Review(campaign)
        if review.fingerprint != reviewed:
            raise Conflict(reviewing.CHANGED)
        if review.faults():
            raise Conflict("It cannot start while one of its messages cannot be made.")
        if request.method == "GET":
            return TemplateResponse(request, "notifier/campaigning/confirm.html", _question(campaign, review))
        with transaction.atomic():
            log(request, reviewing.start(campaign.pk, reviewed), "Started.")
    except Conflict as error:
        messages.error(request, str(error))
    except Invalid:
        messages.error(request, reviewing.CHANGED)
    return page_of(campaign)


def _question(campaign: Campaign, review: Review) -> dict[str, Any]:
    plan, people = review.plan, wording.people(review.people.count())
    later = plan.repeat or plan.local_time or (plan.scheduled_for and plan.scheduled_for > timezone.now())
    lines = ["Consent, quiet hours and caps still apply to each of them. What has left cannot be called back."]
    if later:
        lines.append("People are chosen when it is sent, so their number may change.")
    elif plan.scheduled_for:
        lines.append("Its time has passed, so it starts at once.")
    yes = f"Schedule for {people}" if later else f"Send to {people} now"
    facts = wording.facts(plan, review.templates)
    return {"question": f"Send “{campaign.name}” to {people}?", "lines": lines, "facts": facts, "yes": yes}


def _runs(campaign: Campaign) -> list[str]:
    return wording.repeats(campaign.plan.repeat, campaign.plan.scheduled_for)[1:] if campaign.plan.repeat else []


def _message(request: HttpRequest, review: Review) -> Message:
    if message := review.messages.get(request.GET.get("message", "")):
        return message
    raise Http404("This campaign has no such message.")


def _outcome(request: HttpRequest) -> HttpResponse:
    sentence, final = trials.outcome(request.user)
    return _note(request, sentence, waiting=not final)


def _note(request: HttpRequest, text: str, *, waiting: bool = False) -> HttpResponse:
    return TemplateResponse(request, "notifier/campaigning/note.html", {"text": text, "waiting": waiting})
