"""The entry point."""

import sys

from edgecoder.core.errors import MissingError
from edgecoder.core.system import require_unix


def main() -> None:
    try:
        require_unix()
        from edgecoder.cli import main as command
    except MissingError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except KeyboardInterrupt:  # from here on, typer handles it
        sys.exit(130)
    command.main()


if __name__ == "__main__":
    main()
