"""The entry point."""

import sys


def main() -> None:
    try:
        from edgecoder.cli import main as command
    except KeyboardInterrupt:  # from here on, typer handles it
        sys.exit(130)
    command.main()


if __name__ == "__main__":
    main()
