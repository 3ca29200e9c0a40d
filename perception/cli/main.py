"""The command group. Commands import their dependencies when they run, so that `--help` is fast."""

import click

from perception.cli.enroll import enroll
from perception.cli.evaluate import evaluate
from perception.cli.forget import forget
from perception.cli.identify import identify
from perception.cli.list import list_people
from perception.cli.merge import merge
from perception.cli.profile import profile
from perception.cli.relay import relay
from perception.cli.rename import rename
from perception.cli.touch import touch
from perception.cli.track import track
from perception.cli.verify import verify

main = click.Group(
    commands=[
        enroll,
        evaluate,
        forget,
        identify,
        list_people,
        merge,
        profile,
        relay,
        rename,
        touch,
        track,
        verify,
    ],
    help="Recognise people and touch gestures in your own recordings.",
    context_settings={"help_option_names": ["-h", "--help"]},
)
