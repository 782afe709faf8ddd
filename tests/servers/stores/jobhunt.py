"""Employers and job applications, in a JSON file that is easy to edit by hand.   python jobhunt.py FOLDER

VARIANT switches on one bug.
"""

import fcntl
import functools
import json
import os
import secrets
import sys
from dataclasses import asdict, astuple, dataclass
from pathlib import Path
from typing import Annotated, Literal

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

VARIANT = os.environ.get("VARIANT")
FOLDER = Path(sys.argv[1] if len(sys.argv) > 1 else "jobhunt")
FILE = FOLDER / "jobhunt.json"

Stage = Literal["applied", "interview", "offer", "rejected"]
EmployerRef = Annotated[
    str, Field(min_length=1, max_length=40, description="Reference of an employer, such as EMP/3FA94C")
]
ApplicationRef = Annotated[
    str, Field(min_length=1, max_length=40, description="Reference of an application, such as APP/9B01D7")
]
Role = Annotated[str, Field(min_length=1, max_length=150, description="Job title")]
Contact = Annotated[str, Field(max_length=150, description="Person to talk to; may be empty")]
Remarks = Annotated[str, Field(max_length=4000, description="Free text; may be empty")]
OMITTED = Field(default_factory=lambda: None)


@dataclass
class Employer:
    ref: str
    name: str
    city: str


@dataclass
class Application:
    ref: str
    employer_ref: str
    role: str
    stage: str
    contact: str
    remarks: str


class Store:
    def __init__(self) -> None:
        self.employers: dict[str, Employer] = {}
        self.applications: dict[str, Application] = {}
        self.text = ""

    def refresh(self) -> None:
        """Read the file, unless it is as this process left it."""
        if not FILE.exists() or (text := FILE.read_text()) == self.text:
            return
        saved = json.loads(text)
        self.employers = {row[0]: Employer(*row) for row in saved["employers"]}
        self.applications = {}
        for row in saved["applications"]:
            if VARIANT == "columns_swap_on_load":
                ref, employer_ref, role, stage, remarks, contact = row
            else:
                ref, employer_ref, role, stage, contact, remarks = row
            self.applications[ref] = Application(ref, employer_ref, role, stage, contact, remarks)
        self.text = text
        details.cache_clear()

    def save(self) -> None:
        text = json.dumps(
            {name: [astuple(row) for row in getattr(self, name).values()] for name in ("employers", "applications")}
        )
        FILE.with_suffix(".part").write_text(text)
        FILE.with_suffix(".part").replace(FILE)
        self.text = text

    def new_ref(self, prefix: str) -> str:
        while (ref := f"{prefix}/{secrets.token_hex(3).upper()}") in self.employers or ref in self.applications:
            pass
        return ref

    def employer(self, ref: str) -> Employer:
        if ref not in self.employers:
            raise ToolError(f"unknown employer {ref!r} (see employer.all)")
        return self.employers[ref]

    def application(self, ref: str) -> Application:
        if ref not in self.applications:
            raise ToolError(f"unknown application {ref!r} (see application.query)")
        return self.applications[ref]


store = Store()
server = MCPServer("jobhunt", version="0.2.7")


def tool(name: str):
    """Register a tool that runs alone, on fresh data, and answers with its result wrapped in JSON."""

    def register(function):
        @functools.wraps(function)
        def run(**arguments):
            with open(FOLDER / ".lock") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                store.refresh()
                return json.dumps({"ok": True, "data": function(**arguments)}, ensure_ascii=False)

        return server.tool(name=name, structured_output=False)(run)

    return register


def not_blank(field: str, value: str) -> str:
    if not value.strip():
        raise ToolError(f"{field} must not be blank")
    return value


@functools.lru_cache(maxsize=256)
def details(ref: str) -> dict:
    application = store.application(ref)
    return asdict(application) | {"employer_name": store.employer(application.employer_ref).name}


def matching(given: dict, criteria: dict = {}) -> list[Application]:  # noqa: B006
    if VARIANT != "filter_sticks":
        criteria = {}
    criteria.update({field: value for field, value in given.items() if value is not None})
    return [
        each
        for each in store.applications.values()
        if all(getattr(each, field) == value for field, value in criteria.items())
    ]


def applications_to(employer_ref: str) -> list[str]:
    return [each.ref for each in store.applications.values() if each.employer_ref == employer_ref]


@tool("employer.track")
def track_employer(
    name: Annotated[str, Field(min_length=1, max_length=150, description="Name of the employer")],
    city: Annotated[str, Field(max_length=100, description="Where the office is; may be empty")] = "",
):
    """Start tracking an employer. Names need not be unique."""
    employer = Employer(store.new_ref("EMP"), not_blank("name", name), city)
    store.employers[employer.ref] = employer
    store.save()
    return asdict(employer)


@tool("employer.all")
def all_employers():
    """Return every employer, oldest first, with the number of applications made to it."""
    return [asdict(each) | {"applications": len(applications_to(each.ref))} for each in store.employers.values()]


@tool("employer.discard")
def discard_employer(
    employer_ref: EmployerRef,
    dry_run: Annotated[
        bool, Field(strict=True, description="Only report what would be deleted, and change nothing")
    ] = False,
):
    """Delete an employer and all applications to it."""
    store.employer(employer_ref)
    refs = applications_to(employer_ref)
    if not dry_run or VARIANT == "dry_run_deletes_children":
        for ref in refs:
            del store.applications[ref]
        if not dry_run:
            del store.employers[employer_ref]
        store.save()
        details.cache_clear()
    return {"dry_run": dry_run, "employer_ref": employer_ref, "application_refs": refs}


@tool("application.file")
def file_application(employer_ref: EmployerRef, role: Role, contact: Contact = "", remarks: Remarks = ""):
    """Record a new application to a tracked employer, at the stage "applied". Nothing is sent to anyone."""
    application = Application(
        store.new_ref("APP"), store.employer(employer_ref).ref, not_blank("role", role), "applied", contact, remarks
    )
    store.applications[application.ref] = application
    store.save()
    return asdict(application)


@tool("application.view")
def view_application(application_ref: ApplicationRef):
    """Return one application in full, with the employer's name."""
    return details(application_ref)


@tool("application.revise")
def revise_application(
    application_ref: ApplicationRef,
    role: Role = OMITTED,
    stage: Annotated[Stage, Field(description="New stage; any stage may follow any other")] = OMITTED,
    contact: Contact = OMITTED,
    remarks: Remarks = OMITTED,
):
    """Change the given fields of an application and keep the rest."""
    application = store.application(application_ref)
    if role is not None:
        not_blank("role", role)
    for field, value in {"role": role, "stage": stage, "contact": contact, "remarks": remarks}.items():
        if value is not None:
            setattr(application, field, value)
    store.save()
    if VARIANT != "view_cached":
        details.cache_clear()
    return asdict(application)


@tool("application.query")
def query_applications(
    employer_ref: Annotated[EmployerRef, Field(description="Only applications to this employer")] = OMITTED,
    stage: Annotated[Stage, Field(description="Only applications at this stage")] = OMITTED,
):
    """Return applications, oldest first, without their contact and remarks. With no filter it returns all of them."""
    if employer_ref is not None:
        store.employer(employer_ref)
    found = matching({"employer_ref": employer_ref, "stage": stage})
    return [
        {"ref": each.ref, "employer_ref": each.employer_ref, "role": each.role, "stage": each.stage} for each in found
    ]


@tool("application.discard")
def discard_application(application_ref: ApplicationRef):
    """Delete one application. The employer stays."""
    del store.applications[store.application(application_ref).ref]
    store.save()
    details.cache_clear()
    return {"discarded": application_ref}


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    (FOLDER / ".lock").touch()
    server.run("stdio")
