"""The dashboard's routes. A form posts to the page that it is on, so that a refusal can be shown beside it."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from urllib.parse import quote

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from depute.errors import DeputeError, UsageError
from depute.journal.records import Json
from depute.masking import mask
from depute.steering.background import BackgroundRuns
from depute.text import strip_controls
from depute.web import forms, freshness, pages, whole_texts
from depute.web.auth import Guard, Keys
from depute.web.forms import Posted
from depute.web.page_context import PageContext, ProgressCache
from depute.web.rendering import notice, render

View = Callable[[PageContext], Json]

SEEN = "Depute-Seen"
"""The header in which an open page sends its freshness stamp, to be told if nothing has changed."""

_PAGES: dict[str, View] = {
    "/": pages.home,
    "/runs/{run}": pages.overview,
    "/runs/{run}/tasks": pages.tasks,
    "/runs/{run}/tasks/{task}": pages.task,
    "/runs/{run}/criteria": pages.criteria,
    "/runs/{run}/findings": pages.findings,
    "/runs/{run}/merge": pages.merge,
    "/runs/{run}/rows": pages.rows,
    "/runs/{run}/timeline": pages.timeline,
    "/runs/{run}/threads/{thread}": pages.thread,
    "/runs/{run}/cost": pages.cost,
    "/runs/{run}/log": pages.log,
}
_TEXTS: dict[str, Callable[[PageContext], str]] = {
    "/runs/{run}/events/{seq}": whole_texts.event,
    "/runs/{run}/checks/{check}": whole_texts.check,
    "/runs/{run}/diff": whole_texts.diff,
}


@dataclass(frozen=True)
class Refusal:
    """A form that was refused, to be shown again with the reason."""

    posted: Posted
    reason: str


def application(background: BackgroundRuns, keys: Keys) -> ASGIApp:
    site = _Site(background, keys)
    routes = [
        *(Route(path, partial(site.page, view), methods=["GET", "POST"]) for path, view in _PAGES.items()),
        *(Route(path, partial(site.text, source)) for path, source in _TEXTS.items()),
        Mount("/static", StaticFiles(packages=[("depute.web", "static")])),
    ]
    app = Starlette(routes=routes, exception_handlers={HTTPException: site.explain, DeputeError: site.explain})
    app.router.redirect_slashes = False
    return Guard(app, keys)


class _Site:
    """The request handlers, with the state that they share."""

    def __init__(self, background: BackgroundRuns, keys: Keys) -> None:
        self._background = background
        self._keys = keys
        self._progress_cache = ProgressCache()
        self._forms = forms.FormRunner(background)

    async def page(self, view: View, request: Request) -> Response:
        if request.method != "POST":
            return await run_in_threadpool(self._show, view, request, None)
        posted = await Posted.read(request, self._keys.form)
        try:
            done = await self._forms.carry_out(posted)
        except (DeputeError, OSError) as error:
            return await run_in_threadpool(self._show, view, request, Refusal(posted, mask(str(error))))
        if done.said:
            here = request.url.include_query_params(said=posted.name)
            return RedirectResponse(f"{self._keys.base}{quote(request.scope['path'])}?{here.query}", 303)
        stays = view is pages.home and posted["do"] != "start"
        return RedirectResponse(self._keys.base + ("/" if stays else f"/runs/{done.run}"), 303)

    def text(self, source: Callable[[PageContext], str], request: Request) -> Response:
        with self._context(request) as page:
            return PlainTextResponse(strip_controls(source(page)))

    def explain(self, request: Request, error: Exception) -> Response:
        # Anyone may ask for a static file, and must not learn the secret path from a missing one.
        home = "" if request.scope["path"].startswith("/static") else f"{self._keys.base}/"
        if isinstance(error, HTTPException):
            return notice(error.status_code, "Not found" if error.status_code == 404 else "Refused", error.detail, home)
        status, heading = (404, "Not found") if isinstance(error, UsageError) else (500, "This can't be shown")
        return notice(status, heading, mask(str(error)), home)

    def _context(self, request: Request) -> PageContext:
        return PageContext(self._background, self._progress_cache, request.path_params, request.query_params)

    def _show(self, view: View, request: Request, refusal: Refusal | None) -> Response:
        # Take the stamp first, so that a change made while the page is rendered makes the page out of date.
        now = freshness.take(self._background.journal, self._background.location, request.path_params.get("run"))
        if refusal is None and request.headers.get(SEEN) == now.stamp:
            return Response(status_code=204)
        with self._context(request) as page:
            values = view(page) | {
                "base": self._keys.base,
                "key": self._keys.form,
                "once": secrets.token_urlsafe(12),
                "project": self._background.location.root.name,
                "freshness": now,
                "refusal": refusal,
                "said": self._forms.said_to(request.query_params.get("said", "")),
                "view": view.__name__,
            }
            html = render(view.__name__, **values, formless=False)
            if refusal and f'<form id="{refusal.posted.form}"' not in html:
                html = render(view.__name__, **values, formless=True)
        return HTMLResponse(html, 422 if refusal else 200)
