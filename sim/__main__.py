from perception.commands import run_command_line
from sim.cli import main

run_command_line(main, "python -m sim")
