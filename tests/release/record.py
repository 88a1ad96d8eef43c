"""Records the release's surfaces: python -m tests.release.record [SURFACE...]

It runs only where the package is still the released one, as in the commit that last changed `recorded/`.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.release.facts import RECORDED
from tests.release.released import RELEASE, REPOSITORY
from tests.release.surfaces import SURFACES, observe

# Only what every round shows is kept, since some facts depend on timing.
_ROUNDS = 3


def record(name):
    with tempfile.TemporaryDirectory() as folder:
        rounds = [observe(name, Path(folder, str(number))) for number in range(_ROUNDS)]
    lines = [
        f"{json.dumps(subject)}: {json.dumps(sorted(set.intersection(*(facts[subject] for facts in rounds))))}"
        for subject in sorted(set.intersection(*map(set, rounds)))
    ]
    RECORDED.mkdir(exist_ok=True)
    (RECORDED / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    if subprocess.run(["git", "-C", REPOSITORY, "diff", "--quiet", RELEASE, "--", "edgecoder"]).returncode:
        sys.exit(f"edgecoder/ is not that of {RELEASE}. Mend the code, not the record.")
    for surface in sys.argv[1:] or SURFACES:
        record(surface)
