"""``python -m meanmap`` is the ``meanmap`` command."""

from .cli import main

if __name__ == "__main__":
    raise SystemExit(main())
