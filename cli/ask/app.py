"""The routes, and what keeps other sites from using them."""

import ipaddress
import secrets
from collections.abc import Collection
from pathlib import Path
from urllib.parse import urlsplit

import jinja2
from fastapi import Depends, FastAPI, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, StreamingResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from ...labeling.security import Guard
from .about import About
from .desk import Busy, Desk, Visit

HERE = Path(__file__).parent
MAX_QUESTION_CHARS = 1000  # it is read again in the prompt of every step


class Asked(BaseModel):
    question: str


class Events(StreamingResponse):
    """However the response ends, the visitor leaves the line."""

    def __init__(self, desk: Desk, visit: Visit) -> None:
        super().__init__(visit.lines(), media_type="application/x-ndjson")
        self.desk, self.visit = desk, visit

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            self.desk.leave(self.visit)


def create_app(desk: Desk, about: About, hosts: Collection[str]) -> FastAPI:
    """The app answers to IP addresses, and to the names in `hosts`."""
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(HERE), autoescape=True)
    # By `start`, a reloaded page tells that its answer came from an earlier server on this port.
    html = templates.get_template("page.html").render(
        about=about, limit=MAX_QUESTION_CHARS, start=secrets.token_hex(8)
    )

    async def check_host(request: Request) -> None:
        if not _is_ours(request.headers.get("host", ""), hosts):
            raise HTTPException(403, "This server does not answer to that name; see --host.")

    app = FastAPI(openapi_url=None, dependencies=[Depends(check_host)])

    @app.get("/")
    async def page() -> Response:
        return HTMLResponse(html)

    @app.get("/source/{key}")
    async def source(key: str) -> Response:
        found = desk.shelf.get(key)
        stored = templates.get_template("source.html").render(about=about, source=found)
        return HTMLResponse(stored, 200 if found else 404)

    @app.post("/api/ask")
    async def ask(request: Request) -> Response:
        question = await _question(request)
        try:
            return Events(desk, desk.join(question))
        except Busy as error:
            raise HTTPException(429, str(error)) from error

    @app.exception_handler(HTTPException)
    async def refuse(_: Request, error: HTTPException) -> Response:
        return JSONResponse({"error": error.detail}, error.status_code)

    # The styles and the browser's window are the labelers'.
    static = StaticFiles(directory=HERE / "static", packages=[("webgpt.labeling", "static")])
    app.mount("/static", static)
    app.add_middleware(Guard)
    return app


def _is_ours(host: str, names: Collection[str]) -> bool:
    """Another site can point a name of its own at this machine, but it cannot be an address."""
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name in names or bool(ipaddress.ip_address(name))
    except ValueError:
        return False


async def _question(request: Request) -> str:
    # A browser lets another site send a form or plain text here, but not JSON.
    if request.headers.get("content-type", "").split(";")[0].strip().lower() != "application/json":
        raise HTTPException(415, "Send the question with Content-Type: application/json.")
    try:
        question = Asked.model_validate_json(await request.body()).question.strip()
    except ValidationError as error:
        raise HTTPException(422, 'Send JSON such as {"question": "Why?"}.') from error
    if not question:
        raise HTTPException(422, "Type a question first.")
    if len(question) > MAX_QUESTION_CHARS:
        raise HTTPException(
            422, f"That is {len(question):,} characters, and the limit is {MAX_QUESTION_CHARS:,}."
        )
    return question
