"""The owners' routes. Those under /api serve the pages alone."""

import shutil
import tempfile
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Body, Depends, Header, Query, Request
from fastapi.responses import FileResponse, HTMLResponse
from starlette.background import BackgroundTask

from ..data.errors import UserError
from . import people, review, stats
from .errors import NotFound
from .export import COLUMNS, Figures, Labels, export
from .pages import MAX_ID, Number, ThisProject, render
from .project import change_settings, config
from .security import Owner, owner
from .settings import TeamSettings
from .tables import Kind, Role, State
from .text import LongText, ShortText
from .work import Reply

router = APIRouter(dependencies=[Depends(owner)])

Switch = Annotated[bool, Body(embed=True)]
Origin = Annotated[str | None, Header()]


@router.get("/owner")
def overview(request: Request, project: ThisProject) -> HTMLResponse:
    with project.read() as db:
        rated = stats.ratings(db)
        return render(
            request,
            "overview",
            progress=stats.progress(db),
            quality={row["figure"]: row for row in stats.quality(rated)},
            win_rates=stats.win_rates(rated),
            labelers=stats.labelers(db, rated),
        )


@router.get("/owner/labels")
def labels(
    request: Request,
    project: ThisProject,
    person: Annotated[int, Query(ge=0, le=MAX_ID)] = 0,
    kind: Kind | Literal[""] = "",
    state: State | Literal[""] = "",
    page: Annotated[int, Query(ge=0, le=10**6)] = 0,
) -> HTMLResponse:
    with project.read() as db:
        found = review.listing(db, person, kind or None, state or None, page)
        return render(
            request,
            "labels",
            rows=found[: review.PAGE],
            more=len(found) > review.PAGE,
            everyone=people.everyone(db),
            filters={"person": person, "kind": kind, "state": state},
            page=page,
        )


@router.get("/owner/labels/{number}")
def label(request: Request, project: ThisProject, number: Number) -> HTMLResponse:
    with project.read() as db:
        assignment = review.find(db, number)
        task = review.as_submitted(db, assignment, request.app.state.web)
        return render(
            request, "label", row=assignment, task=task, log=review.history(db, assignment)
        )


@router.get("/owner/settings")
def settings(request: Request, project: ThisProject) -> HTMLResponse:
    with project.read() as db:
        return render(request, "settings", config=config(db), fields=TeamSettings.model_fields)


@router.get("/owner/export/{what}.{suffix}")
def download(
    project: ThisProject, what: Labels | Figures, suffix: str, evaluation: bool = False
) -> FileResponse:
    if suffix != ("csv" if what in COLUMNS else "jsonl"):
        raise NotFound("There is no such export.")
    folder = tempfile.mkdtemp(prefix="webgpt-export-")
    path = Path(folder, f"{what}{'-evaluation' if evaluation else ''}.{suffix}")
    export(project, what, path, evaluation)
    return FileResponse(path, filename=path.name, background=BackgroundTask(shutil.rmtree, folder))


@router.post("/api/owner/people")
def invite(
    project: ThisProject,
    name: Annotated[ShortText, Body()],
    role: Annotated[Role, Body()],
    origin: Origin = None,
) -> Reply:
    with project.write() as db:
        return {"name": name, "link": people.link(db, people.invite(db, name, role), origin)}


@router.post("/api/owner/people/{number}/reissue")
def reissue(project: ThisProject, number: Number, origin: Origin = None) -> Reply:
    with project.write() as db:
        person = people.numbered(db, number)
        return {"name": person.name, "link": people.link(db, people.reissue(db, person), origin)}


@router.post("/api/owner/people/{number}/revoke")
def revoke(project: ThisProject, me: Owner, number: Number) -> Reply:
    if number == me.id:
        raise UserError("You cannot revoke your own access.")
    with project.write() as db:
        people.revoke(db, people.numbered(db, number))
    return {}


@router.post("/api/owner/people/{number}/exclude")
def exclude_person(project: ThisProject, number: Number, excluded: Switch) -> Reply:
    with project.write() as db:
        review.exclude_person(db, people.numbered(db, number), excluded)
    return {}


@router.post("/api/owner/labels/{number}/exclude")
def exclude_label(project: ThisProject, me: Owner, number: Number, excluded: Switch) -> Reply:
    with project.write() as db:
        review.exclude_label(db, me, review.find(db, number), excluded)
    return {}


@router.post("/api/owner/labels/{number}/return")
def send_back(
    project: ThisProject, me: Owner, number: Number, comment: Annotated[ShortText, Body(embed=True)]
) -> Reply:
    with project.write() as db:
        review.send_back(db, me, review.find(db, number), comment)
    return {}


@router.post("/api/owner/pause")
def pause(project: ThisProject, batch: Annotated[ShortText, Body()], paused: Switch) -> Reply:
    with project.write() as db:
        review.pause(db, batch, paused)
    return {}


@router.post("/api/owner/settings")
def save_settings(project: ThisProject, values: dict[ShortText, ShortText]) -> Reply:
    with project.write() as db:
        change_settings(db, [f"{name}={value}" for name, value in values.items()])
    return {"saved": True}


@router.post("/api/owner/guidelines")
def save_guidelines(
    project: ThisProject, texts: dict[Literal["demonstration", "comparison", "blind"], LongText]
) -> Reply:
    with project.write() as db:
        row = config(db)
        row.guidelines = {**row.guidelines, **texts}
    return {"saved": True}
