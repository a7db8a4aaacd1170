"""Links for colleagues, and handing a run over to one."""

import os

from starlette.responses import JSONResponse, Response

from runsheets.config import is_loopback
from runsheets.errors import InputError
from runsheets.record import same_person
from runsheets.web.errors import prefers_json
from runsheets.web.people import LINK_ROLES, Person, needs
from runsheets.web.request import RequestContext
from runsheets.web.server import WILDCARDS


def show(context: RequestContext) -> Response:
    colleagues = context.server.people.colleagues if context.person.can("own") else []
    return context.page(
        "people",
        context.view_on_screen(),
        links={each.id: _link(context, each) for each in colleagues},
        roles=LINK_ROLES,
        is_local=is_loopback(context.workspace.settings.bind),
    )


@needs("own")
def invite(context: RequestContext) -> Response:
    person = context.server.people.invite(context.session, context.field("name"), context.field("role"))
    if prefers_json(context.request):
        about = {"id": person.id, "name": person.name, "role": person.role}
        return JSONResponse(about | {"link": _link(context, person)}, 201)
    return context.redirect("/people")


@needs("own")
def revoke(context: RequestContext, link_id: str) -> Response:
    context.server.people.revoke(context.session, link_id)
    return context.redirect("/people")


def hand_over(context: RequestContext) -> Response:
    run, name = context.run("handing it over"), context.field("to")
    able = (each for each in context.server.people.everyone if each.can("operate"))
    if (person := next((each for each in able if same_person(each.name, name)), None)) is None:
        raise InputError(f"{name or 'that person'} has no link to operate, and so could not take the run")
    run.hand_over(person.name, context.field("note"), by=context.by)
    return Response(status_code=204)


def _link(context: RequestContext, person: Person) -> str:
    """At the address that the owner uses, unless that leads only to this machine and another would do."""
    url = context.request.base_url
    if context.workspace.settings.bind in WILDCARDS and is_loopback(url.hostname or ""):
        url = url.replace(hostname=os.uname().nodename)
    return f"{url}?token={person.token}"
