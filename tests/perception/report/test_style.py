from perception.report.style import measure_text, shorten_text


def test_shortened_text_keeps_both_ends():
    text = shorten_text("Bartholomew Featherstonehaugh 042", 90)
    assert text.startswith("Bart") and text.endswith("042") and measure_text(text) <= 90
