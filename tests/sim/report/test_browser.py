"""Report pages in headless Chromium."""

import shutil

import pytest

from perception.metrics.summary import summarise
from perception.report.output_directory import OutputDirectory
from perception.report.run import REPORT_FILES, render_report, write_report_files
from sim.report.explorer import build_explorer_section
from sim.report.sweep import SWEEP_FILES, write_sweep
from tests.perception.report.factories import create_results
from tests.sim.report.factories import create_trial_trace

OFFLINE_FLAGS = [
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
MARKUP = "<b>x</b>"
THRESHOLD_KEY = "perception.binder.threshold"


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    executable = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not executable:
        pytest.skip("no Chromium on the PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=OFFLINE_FLAGS)


@pytest.fixture(scope="module")
def page_urls(tmp_path_factory):
    root = tmp_path_factory.mktemp("pages")
    results = create_results(stranger_count=5, names=(MARKUP,))
    sections = [build_explorer_section(results, [create_trial_trace(results, trial) for trial in (0, 20)])]
    summary = summarise(results)
    files = render_report(results, summary, title=MARKUP, sections=sections)
    write_report_files(results, summary, files, OutputDirectory(root / "run", REPORT_FILES))
    points = [{THRESHOLD_KEY: threshold, "name": name} for threshold in (1, 3, 5) for name in (MARKUP, "y")]
    outcomes = [create_results(threshold=point[THRESHOLD_KEY]).outcomes for point in points]
    write_sweep(points, outcomes, OutputDirectory(root / "sweep", SWEEP_FILES), title=MARKUP)
    return {name: (root / name / "report.html").as_uri() for name in ("run", "sweep")}


@pytest.fixture
def page(browser):
    """A browser page that fails the test on any console message, exception or subresource request."""
    page, errors = browser.new_page(), []
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: request.is_navigation_request() or errors.append(request.url))
    yield page
    page.close()
    assert not errors


@pytest.mark.parametrize("name", ["run", "sweep"])
def test_page_escapes_names_and_fits_phone_width(page, page_urls, name):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(page_urls[name])
    assert page.inner_text("h1") == MARKUP
    assert MARKUP in page.locator("svg text").all_text_contents()
    assert page.locator("b:text-is('x'), i").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_explorer_responds_to_slider_and_buttons(page, page_urls):
    page.goto(page_urls["run"])
    trial = page.locator("article:visible")
    slider, status = trial.locator("input"), trial.locator(".tile p")
    thumbnail = trial.locator(".tile img:visible")
    subject_label = trial.locator("svg").first.locator("text", has_text=MARKUP)
    x_at_decision = subject_label.bounding_box()["x"]
    assert (status.all_text_contents(), thumbnail.count()) == (["gives evidence"], 1)

    slider.fill("0")
    assert trial.locator("output").inner_text() == "0.00 s"
    assert trial.locator(".range").inner_text() == "range 4.0 m"
    assert (status.all_text_contents(), thumbnail.count()) == (["face too small"], 0)
    assert subject_label.bounding_box()["x"] > x_at_decision + 20

    trial.get_by_role("button", name="Play").click()
    thumbnail.wait_for()
    trial.get_by_role("button", name="</script> walks").click()
    assert (slider.input_value(), trial.locator(".play").inner_text()) == ("0", "Play")

    page.get_by_role("button", name="Trial 20").click()
    assert trial.locator("h3").inner_text().startswith("person-002")
