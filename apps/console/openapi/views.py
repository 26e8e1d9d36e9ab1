import orjson
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe

# People paste API keys into this page.
_POLICY = "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'"


@csrf_exempt
@require_safe
def schema(request: HttpRequest) -> HttpResponse:
    from apps.console.openapi.document import document

    mounted_at = request.path.removesuffix("/api/v1/schema") or "/"
    return HttpResponse(orjson.dumps(document() | {"servers": [{"url": mounted_at}]}), content_type="application/json")


@csrf_exempt
@require_safe
def docs(request: HttpRequest) -> HttpResponse:
    response = render(request, "notifier/api_docs.html")
    response["Content-Security-Policy"] = _POLICY
    return response
