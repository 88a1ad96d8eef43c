"""Formats the table of members for `node status` and `mesh peers`."""

from typing import Any

from edgecoder.cli.common import one_line, table


def _row(member: dict[str, Any], state: str, contact: str, version: str | None) -> list[str]:
    usual = [model for model in member["model_details"] if not model["is_spare"]]
    names = [model["name"] for model in usual]
    if spares := len(member["model_details"]) - len(usual):
        names.append(f"{spares} more")
    speeds = [f"{model['tokens_per_second']:.0f}" if model["tokens_per_second"] else "?" for model in usual]
    return [
        member["name"],
        (member["id"] or "-")[:12],
        state,
        member["tier"] or "-",
        ", ".join(names) or "-",
        "-" if member["load"] is None else f"{member['load']}/{member['slots']}",
        ", ".join(speeds) or "-",
        contact,
        version or ("old" if member.get("warnings") else "-"),
    ]


def _ago(seconds: float | None) -> str:
    if seconds is None:
        return "not yet"
    for size, unit in ((3600, "h"), (60, "min")):
        if seconds >= size:
            return f"{seconds // size:.0f} {unit} ago"
    return f"{seconds:.0f} s ago"


def members_text(node: dict[str, Any], with_own: bool) -> str:
    rows = [_row(node, "this node", "-", node["release"])] if with_own else []
    rows += [
        _row(peer, "online" if peer["online"] else "offline", _ago(peer["last_contact_seconds"]), peer.get("version"))
        for peer in node["peers"]
    ]
    heading = ["NAME", "ID", "STATE", "TIER", "MODELS", "LOAD", "TOKENS/S", "LAST CONTACT", "VERSION"]
    remarks = []
    for member in [*([node] if with_own else []), *node["peers"]]:
        if member.get("problem"):
            remarks.append(f"{member['name']}: {member['problem']}")
        elif member["not_sharing"]:
            remarks.append(f"{member['name']} takes no work from peers: {member['not_sharing']}.")
        remarks += [f"{member['name']}: {warning}" for warning in member.get("warnings", ())]
    remarks += [*(node["model_problems"] if with_own else []), *node["advice"]]
    return "\n".join([*([table([heading, *rows])] if rows else []), *map(one_line, remarks)])
