"""The commands: one module each, which parses, calls and reports. Only this package imports click.

A module's top level imports nothing heavy, so that `--help` and a usage error answer at once.
"""

from functools import partial

from mrtools.cli.process import main

mr_map = partial(main, "map")
mr_shuffle = partial(main, "shuffle")
mr_combine = partial(main, "combine")
mr_reduce = partial(main, "reduce")
mr_join = partial(main, "join")
mr_run = partial(main, "run")
