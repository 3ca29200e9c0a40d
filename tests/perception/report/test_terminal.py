import io

from rich.console import Console

from perception.metrics.summary import summarise
from perception.report.terminal import build_summary_table
from tests.perception.report.factories import create_results


def test_shows_fpir_with_upper_bound():
    console = Console(file=io.StringIO(), width=80)
    console.print(build_summary_table(summarise(create_results(threshold=99, stranger_count=299))))
    assert "Strangers named (FPIR) 0.0 % at most 1.0 %" in " ".join(console.file.getvalue().split())
