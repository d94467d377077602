"""Signing in, and the routes of anyone on the team. Those under /api serve the pages alone."""

from typing import Annotated

from fastapi import APIRouter, Body, Depends, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse

from . import leases, people, stats
from .comparing import Draft
from .errors import Forbidden
from .pages import Number, ThisProject, render
from .project import config
from .security import Member, member, session_of
from .tables import Kind
from .text import LongText, ShortText
from .work import Change, Reply, Work, own_tasks

SESSION_SECONDS = 90 * 24 * 3600

public = APIRouter()
router = APIRouter(dependencies=[Depends(member)])


@public.get("/join")
def join_page(request: Request) -> HTMLResponse:
    return render(request, "join")


@public.post("/api/join")
def join(
    request: Request,
    response: Response,
    project: ThisProject,
    token: Annotated[ShortText, Body(embed=True)],
) -> Reply:
    # Another site cannot send this header, so it cannot sign a visitor in as someone else.
    if "X-CSRF-Token" not in request.headers:
        raise Forbidden("Open the invitation link itself.")
    with project.write() as db:
        person, session = people.sign_in(db, token, session_of(request))
    # Behind a proxy this server sees plain HTTP, but the browser says where its page came from.
    is_https = request.headers.get("Origin", str(request.url)).startswith("https:")
    response.set_cookie(
        request.app.state.cookie,
        session,
        max_age=SESSION_SECONDS,
        httponly=True,
        secure=is_https,
        samesite="lax",
    )
    return {"go": "/owner" if person.role == "owner" else "/"}


@router.post("/api/leave")
def leave(request: Request, project: ThisProject) -> Reply:
    with project.write() as db:
        people.sign_out(db, session_of(request))
    return {"go": "/"}


@router.get("/")
def home(request: Request, project: ThisProject, person: Member) -> HTMLResponse:
    with project.read() as db:
        kinds: list[Kind] = ["demonstration", "comparison"]
        return render(
            request,
            "home",
            available={kind: leases.has_work(db, person, kind) for kind in kinds},
            done=stats.submitted_by(db, person),
            tasks=[(each, leases.is_lost(db, each)) for each in own_tasks(db, person)],
            guidelines=config(db).guidelines,
        )


@router.post("/api/next")
def next_task(
    project: ThisProject, person: Member, kind: Annotated[Kind, Body(embed=True)]
) -> Reply:
    with project.write() as db:
        assignment = leases.lease(db, person, kind)
    return {"go": f"/work/{assignment.id}" if assignment else "/"}


async def _work(request: Request, person: Member, number: Number) -> Work:
    state = request.app.state
    return Work(state.project, state.web, state.browsers, person, number)


OwnWork = Annotated[Work, Depends(_work)]


class Command(Change):
    command: LongText


class Drafted(Change):
    draft: Draft


class Skip(Change):
    reason: ShortText


@router.get("/work/{number}")
def work_page(request: Request, work: OwnWork) -> HTMLResponse:
    task = work.show()
    topic = "blind" if task.get("sheet", {}).get("blind") else task["kind"]
    with work.project.read() as db:
        return render(request, task["kind"], task=task, guidelines=config(db).guidelines[topic])


@router.post("/api/work/{number}/command")
def command(work: OwnWork, body: Command) -> JSONResponse:
    return JSONResponse(work.command(body, body.command))


@router.post("/api/work/{number}/undo")
def undo(work: OwnWork, body: Change) -> JSONResponse:
    return JSONResponse(work.undo(body))


@router.post("/api/work/{number}/save")
def save(work: OwnWork, body: Drafted) -> JSONResponse:
    return JSONResponse(work.save(body, body.draft))


@router.post("/api/work/{number}/submit")
def submit(work: OwnWork, body: Drafted) -> JSONResponse:
    return JSONResponse(work.submit(body, body.draft))


@router.post("/api/work/{number}/skip")
def skip(work: OwnWork, body: Skip) -> JSONResponse:
    return JSONResponse(work.skip(body, body.reason))


@router.post("/api/work/{number}/amend")
def amend(work: OwnWork, body: Change) -> JSONResponse:
    return JSONResponse(work.amend(body))


@router.post("/api/work/{number}/discard")
def discard(work: OwnWork, body: Change) -> JSONResponse:
    return JSONResponse(work.discard(body))


@router.post("/api/work/{number}/ping")
def ping(work: OwnWork, body: Change) -> JSONResponse:
    return JSONResponse(work.ping(body))
