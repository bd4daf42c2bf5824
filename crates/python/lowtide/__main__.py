"""The `lowtide` command."""

import signal
import sys

from . import _native


def main() -> int:
    # Python's own handler would not run until the command had ended.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.command(sys.argv if __name__ != "__main__" else ["lowtide", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
