"""What an owner does with the team's work: read, replay, return, exclude, pause."""

from typing import Any

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from ..data.errors import UserError
from ..data.records import Episode
from ..env.browser import Browser
from ..env.offline.ranking import ranked
from ..env.web import RecordedWeb, Web
from . import browsing, comparing
from .errors import NotFound
from .leases import log, requeue
from .project import browser_settings
from .tables import Assignment, Event, Kind, Label, Person, State, Task

PAGE = 50


def find(db: Session, number: int) -> Assignment:
    if assignment := db.get(Assignment, number):
        return assignment
    raise NotFound("There is no such label.")


def listing(
    db: Session, person: int | None, kind: Kind | None, state: State | None, page: int
) -> list[Assignment]:
    """Newest first, with one more than a page if there is more."""
    query = select(Assignment).join(Assignment.task).order_by(Assignment.id.desc())
    for column, value in (
        (Assignment.person_id, person),
        (Task.kind, kind),
        (Assignment.state, state),
    ):
        if value:
            query = query.where(column == value)
    return list(db.scalars(query.offset(page * PAGE).limit(PAGE + 1)))


def history(db: Session, assignment: Assignment) -> list[tuple[Event, str]]:
    events = select(Event, Person.name).join(Person).where(Event.assignment_id == assignment.id)
    return [(event, name) for event, name in db.execute(events.order_by(Event.id))]


def as_submitted(db: Session, assignment: Assignment, web: Web) -> dict[str, Any]:
    """The latest label, or else the draft. A demonstration comes as the screen at each step."""
    label = db.get(Label, assignment.label_id) if assignment.label_id else None
    draft = comparing.Draft(**(label or assignment).draft).model_dump()
    if assignment.task.kind == "comparison":
        return {"draft": draft, "sheet": comparing.sheet(assignment)}
    settings = browser_settings(db)
    seen = (
        RecordedWeb(Episode(**label.content))
        if label
        else browsing.KeptWeb(db, assignment, ranked(web, settings))
    )
    browser = Browser(assignment.task.question, seen, settings)
    screens = [browsing.screen(browser)]
    for command in (label or assignment).commands:
        if not browser.done:
            browser.step(command)
            screens.append(browsing.screen(browser))
    return {"draft": draft, "screens": screens}


def send_back(db: Session, owner: Person, assignment: Assignment, comment: str) -> None:
    """The label is out of the exports until its author submits it again."""
    if not comment.strip():
        raise UserError("Say what should change.")
    if assignment.state not in ("submitted", "amending"):
        raise UserError("Only submitted work can be returned.")
    if assignment.person.revoked:
        raise UserError(f"{assignment.person.name} has no access. Exclude the label instead.")
    assignment.state, assignment.comment = "returned", comment.strip()
    assignment.revision += 1
    assignment.last_request = ""
    log(db, assignment, owner, "return", assignment.comment)


def exclude_label(db: Session, owner: Person, assignment: Assignment, excluded: bool) -> None:
    """Nothing is deleted. While the label is excluded, its task is open to someone else."""
    assignment.excluded = excluded
    log(db, assignment, owner, "exclude" if excluded else "include")
    requeue(db, Task.id == assignment.task_id)


def exclude_person(db: Session, person: Person, excluded: bool) -> None:
    person.excluded = excluded
    requeue(db, Task.id.in_(select(Assignment.task_id).where(Assignment.person_id == person.id)))


def pause(db: Session, batch: str, paused: bool) -> None:
    db.execute(update(Task).where(Task.batch == batch).values(paused=paused))
    requeue(db, Task.batch == batch)
