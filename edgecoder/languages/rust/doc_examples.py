"""Tells the examples in a doc comment, which rustdoc runs as tests, from its prose."""

import re

_MARKS = re.compile(r"^[ \t]*(?://[/!]|/\*[*!]|\*(?!/)(?= |$)) ?|\s*\*/\s*$", re.M)
_FENCE = re.compile(r"[\s>]*(`{3,}|~{3,})([^`]*)$")
_RUST_TAG = re.compile(r"rust|ignore\S*|should_panic|no_run|compile_fail|edition\d+|test_harness|standalone_crate")
_LIST_ITEM = re.compile(r"\s*(?:[-*+]|\d+[.)]) ")


def split(comment: str) -> tuple[list[str], list[str]]:
    """Return the lines of prose, and the examples. An example has its fence, which says how it is run."""
    prose: list[str] = []
    examples: list[list[str]] = []
    block, fence, is_in_list, previous = prose, "", False, ""
    for line in _MARKS.sub("", comment).split("\n"):
        mark = _FENCE.match(line)
        if fence:
            fence = "" if mark and mark[1].startswith(fence) and not mark[2].strip() else fence
        elif mark:
            tags, fence = re.findall(r"[^\s,]+", mark[2]), mark[1]
            block = [] if not tags or any(map(_RUST_TAG.fullmatch, tags)) else prose
        elif line.startswith(("    ", "\t")) and not is_in_list and (not previous.strip() or block is not prose):
            block = [] if block is prose else block
        elif line.strip():
            block = prose
            is_in_list = bool(_LIST_ITEM.match(line)) or (is_in_list and line.startswith(" "))
        if block is not prose and not block:
            examples.append(block)
        block.append(line)
        previous = line
    return prose, ["\n".join(each).rstrip() for each in examples]
