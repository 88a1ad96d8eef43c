import asyncio
import stat
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from edgecoder.cli.common import AsJson, ConfigFile, print_err, print_json, write_out

if TYPE_CHECKING:
    from edgecoder.editors.settings_file import SettingsFile, WriteOutcome


def setup(
    editor: Annotated[str, typer.Argument(help="continue, cline, zed, aider, codex, claude-code or opencode.")],
    write: Annotated[bool, typer.Option("--write", help="Merge it into the editor's files, after a backup.")] = False,
    mcp: Annotated[
        bool, typer.Option("--mcp", help="Add the tools of `edgecoder mcp`, and leave the editor's model as it is.")
    ] = False,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Print the configuration that points an editor at this node."""
    from edgecoder.editors.endpoint import find_endpoint
    from edgecoder.editors.mcp_launch import find_launch
    from edgecoder.editors.recipes import editor_named
    from edgecoder.editors.settings_file import write_all

    name, chosen = editor_named(editor)
    if mcp:
        plan, url, secret, lacks_daemon = chosen.add_mcp(find_launch(config)), None, None, False
    else:
        endpoint = asyncio.run(find_endpoint(config))
        plan, url, secret, lacks_daemon = chosen.set_up(endpoint), endpoint.url, endpoint.secret, not endpoint.running
    written = write_all(plan.files) if write else []
    warnings = plan.warnings + [
        f"Other users can read {file.path}, which holds the key. Make it private with chmod 600."
        for file in plan.files
        if write and secret and secret in file.text and file.path.stat().st_mode & stat.S_IROTH
    ]
    start = f"Start the daemon with `edgecoder node start`. {plan.start}" if lacks_daemon else plan.start
    if as_json:
        files: list[dict[str, object]] = [{"path": str(file.path), "text": file.text} for file in plan.files]
        for entry, outcome in zip(files, written, strict=False):
            entry |= asdict(outcome) | {"backup": outcome.backup and str(outcome.backup)}
        print_json({"editor": name, "url": url, "files": files, "start": start, "warnings": warnings})
        return
    if write:
        for file, outcome in zip(plan.files, written, strict=True):
            print_err(_outcome_text(file, outcome))
    else:
        several = len(plan.files) > 1
        write_out("".join((f"--- # {file.path}\n" if several else "") + file.text for file in plan.files))
        where = "Each part goes in the file named above it" if several else f"This goes in {plan.files[0].path}"
        print_err(f"\n{where}. Add --write to merge it in, after a backup.")
    print_err("\n".join([start, *(f"warning: {warning}" for warning in warnings)]))


def _outcome_text(file: "SettingsFile", outcome: "WriteOutcome") -> str:
    if not outcome.changed:
        return f"{file.path} is already up to date."
    text = f"Wrote {file.path}." + (f" The earlier one is kept as {outcome.backup.name}." if outcome.backup else "")
    return text + (f"\n  Given new values: {', '.join(outcome.replaced)}" if outcome.replaced else "")
