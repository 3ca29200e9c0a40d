from perception.cli.common import run_command_line
from perception.cli.main import main

run_command_line(main, "python -m perception")
