import sys
from typing import Annotated

import typer

from edgecoder.cli.common import AsJson, ConfigFile, call_node, escape_controls, group, print_err, print_result
from edgecoder.cli.members import members_text
from edgecoder.core.errors import InputError

app = group("Membership of the mesh.")


@app.command()
def invite(as_json: AsJson = False, config: ConfigFile = None) -> None:
    """Print a code that admits one machine. The first invitation creates the mesh."""
    invitation = call_node("invite", config, needs_daemon=True)
    code = invitation["code"]
    print_result(as_json, invitation, code)
    if not as_json:
        print_err(f"On the other machine, within ten minutes, run:\n  edgecoder mesh join {code}")
        print_err("Or, where multicast is blocked:")
        print_err("\n".join(f"  edgecoder mesh join {code}@{address}" for address in invitation["addresses"]))


@app.command()
def join(
    code: Annotated[str, typer.Argument(help="CODE, or CODE@HOST:PORT.")],
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Join the mesh of whoever gave you the code."""
    from edgecoder.mesh.membership.invites import read_invitation

    read_invitation(code)
    node = call_node("join", config, needs_daemon=True, text=code)
    print_result(as_json, node, f"Joined as {node['name']}.\n{members_text(node, with_own=False)}")


@app.command()
def peers(as_json: AsJson = False, config: ConfigFile = None) -> None:
    """List the other members."""
    node = call_node("status", config, needs_daemon=True)
    for peer in node["peers"]:  # the daemon may be older than this command
        peer.setdefault("version", None)
        peer.setdefault("warnings", [])
    print_result(as_json, node["peers"], members_text(node, with_own=False))
    if as_json and node["advice"]:
        print_err("\n".join(node["advice"]))


@app.command()
def revoke(
    node: Annotated[str, typer.Argument(help="A member's name or id.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Ask nothing.")] = False,
    with_invitees: Annotated[bool, typer.Option("--with-invitees", help="Also remove those it invited.")] = False,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Remove a member for good, as when a laptop is lost."""
    found = call_node("find", config, needs_daemon=True, text=node)
    if found["invited"]:
        fate = "They are removed too." if with_invitees else "They stay; --with-invitees removes them too."
        print_err(f"These came in through {found['name']}: {', '.join(found['invited'])}. {fate}")
    if not yes:
        if not sys.stdin.isatty():
            raise InputError("A revocation cannot be undone. Add --yes to confirm it.")
        typer.confirm(escape_controls(f"Revoke {found['name']} ({found['id'][:12]}) for good?"), abort=True, err=True)
    outcome = call_node("revoke", config, needs_daemon=True, text=found["id"], with_invitees=with_invitees)
    text = f"Revoked {', '.join(member['name'] for member in outcome['revoked'])}."
    if outcome["absent"]:
        text += f"\nNot reached: {', '.join(outcome['absent'])}. Each is told when it next meets a node that knows."
    print_result(as_json, outcome, text)


@app.command()
def leave(as_json: AsJson = False, config: ConfigFile = None) -> None:
    """Leave the mesh. Coming back takes a new invitation."""
    outcome = call_node("leave", config)
    text = "Left the mesh."
    if outcome["absent"] and not outcome["told"]:
        text += f"\nNo member could be told. Ask one to run: edgecoder mesh revoke {outcome['id'][:12]}"
    print_result(as_json, outcome, text)
