"""The command line. Commands import what is slow to load inside, so that help is instant."""


def main() -> None:
    """Run the ``mtrlcvx`` command."""
    from .app import app

    app(prog_name="mtrlcvx")
