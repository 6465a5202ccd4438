"""``bqcp reproduce``."""

import importlib

import click


@click.command(
    add_help_option=False,
    context_settings={"ignore_unknown_options": True},
    short_help="Reproduce the papers' figures and tables.",
)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@click.pass_context
def reproduce(context: click.Context, arguments: tuple[str, ...]) -> None:
    """Hand over to the studies' own command, which loads every scientific library."""
    command = importlib.import_module("bqcp.experiments.__main__").main
    with command.make_context(context.info_name, list(arguments), context.parent) as inner:
        command.invoke(inner)
