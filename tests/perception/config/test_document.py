import math
import re
from pathlib import Path
from typing import Annotated

import pytest
from pydantic import AfterValidator, Field

from perception.common.config.document import ConfigDocument
from perception.common.config.fields import Amperes, Fraction, Metres, Radians, Seconds, Section
from perception.common.config.quantities import QuantityError
from perception.common.errors import InputError


class InnerSection(Section):
    weight: Amperes = 1.0
    delay: Seconds = 0.0
    angle: Radians = 0.0


def require_ascending(angles):
    if angles[0] > angles[1]:
        raise QuantityError("{first} exceeds {second}", "rad", first=angles[0], second=angles[1])
    return angles


class BoundedSection(Section):
    tilt: Annotated[Radians, Field(ge=-1.2, le=math.pi / 4)] = 0.0
    delay: Annotated[Seconds, Field(gt=0, le=2)] = 1.0
    height: Annotated[Metres, Field(ge=0.2, lt=2.5)] = 1.0
    weight: Annotated[Amperes, Field(ge=1e-9, le=1e-3)] = 1e-6
    risk: Fraction = 0.0
    count: Annotated[int, Field(le=12_345_678)] = 0
    span: Annotated[tuple[Radians, Radians], AfterValidator(require_ascending)] = (0.0, 0.0)


class RootSection(Section):
    bounded: BoundedSection = BoundedSection()
    name: str = ""
    directory: Path | None = None
    inner: InnerSection = InnerSection()
    named: dict[str, InnerSection] = {}


@pytest.fixture
def load_config(tmp_path):
    def write_and_validate(text, *assignments, encoding="utf-8"):
        (tmp_path / "a.yaml").write_text(text, encoding, newline="")
        document = ConfigDocument.read(tmp_path / "a.yaml")
        for assignment in assignments:
            document = document.with_assignment(assignment)
        return document.validate(RootSection)

    return write_and_validate


def test_parses_exponents_and_units(load_config):
    inner = load_config("inner: {weight: 1500e-9, delay: 150 ms, angle: 30 deg}").inner
    assert (inner.weight, inner.delay, inner.angle) == pytest.approx((1.5e-6, 0.15, 0.5235988))


@pytest.mark.parametrize("name", ["no", "007", "1.10", "true", "1e3", "0x1F", "2024-01-01"])
def test_string_values_and_keys_keep_their_source_text(load_config, name):
    config = load_config(f"name: {name}\nnamed:\n  {name}: {{}}")
    assert (config.name, list(config.named)) == (name, [name])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_reads_windows_encodings_and_line_endings(load_config, encoding):
    expected = load_config("{name: Zoë, inner: {delay: 2}}")
    assert load_config("name: Zoë\r\ninner:\r\n  delay: 2\r\n", encoding=encoding) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name: a\n\nname: b", r"a.yaml:3: duplicate key 'name', first defined at .*a.yaml:1"),
        ("inner:\n  wieght: 1", r"a.yaml:2: unknown key 'inner.wieght'; did you mean 'weight'\?"),
        ("named:\n  x:\n    Delay: 1", r"a.yaml:3: .*did you mean 'delay'\?"),
        ("inner:\n  delay: 3 kg", r"a.yaml:2: inner.delay: expected a time .*got '3 kg'"),
        ("inner:\n  delay: .nan", r"a.yaml:2: inner.delay: expected a time"),
        ("inner:\n\tdelay: 1", r"a.yaml:2: .*tab"),
        ("name: a\ninner: 3", r"a.yaml:2: inner: expected a mapping \(`key: value` lines\), got 3"),
        ("name:\xa0a\ninner: {}", "a.yaml:2: .*no-break space"),
        ("inner:\n\xa0\xa0delay: 1", "a.yaml:2: .*no-break space"),
        ("inner: {delay:\xa01}", "a.yaml:1: .*no-break space"),
        ("name: a\x01", "invalid YAML: unacceptable character"),
        ("", r"a.yaml:1: expected a mapping"),
        ("directory: missing", r"a.yaml:1: directory: .*missing does not exist"),
        ("extends: a.yaml", r"a.yaml:1: extends: circular reference"),
        ("name: " + "[" * 5000, "nesting depth exceeds the limit"),
        ("name: &a [*a]", "exceeds the limit of 20,000 values or 32 nesting levels"),
        ("name: a\ninner: {<<: 3}", "a.yaml:2: the value of `<<` must be a mapping or a list of mappings"),
        ("inner: {<<: [{}, [{}]]}", "a.yaml:1: the value of `<<` must be a mapping"),
        ("inner:\n  <<: {}\n  <<: {}", "a.yaml:3: duplicate key '<<'"),
        ("inner: {'<<': {}}", "unknown key 'inner.<<'"),
        ("inner: &a {<<: *a}", "exceeds the limit of 20,000 values or 32 nesting levels"),
        ("named:\n  x: &x {delay: 1}\n  y:\n    <<: *x\n    delay: soon", "a.yaml:5: named.y.delay"),
        ("inner:\n  <<:\n    angle: 1\n    delay: soon\n  weight: 1", "a.yaml:4: inner.delay"),
        ("inner: &i\n  delay: 3 s\nbounded:\n  <<: *i", "a.yaml:2: bounded.delay"),
        ("#" * 200_000, "exceeds the limit of 100,000 bytes"),
    ],
    ids=lambda value: value[:20],
)
def test_error_names_location_and_cause(load_config, text, message):
    with pytest.raises(InputError, match=message):
        load_config(text)


def test_rejects_exponential_alias_expansion(load_config):
    lines = [f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 9)}]" for n in range(1, 12)]
    with pytest.raises(InputError, match="exceeds the limit of 20,000 values"):
        load_config("\n".join(["k0: &k0 x", *lines]))


def test_merge_key_prefers_own_keys_and_then_earlier_mappings(load_config):
    named = load_config(
        "named:\n"
        "  a: &a {weight: 1, delay: 1}\n"
        "  b: &b {weight: 2, delay: 2, angle: 2}\n"
        "  c: &c {weight: 3, <<: [*a, *b]}\n"
        "  d: {<<: *c, angle: 4}\n"
    ).named
    assert named["c"] == InnerSection(weight=3, delay=1, angle=2)
    assert named["d"] == InnerSection(weight=3, delay=1, angle=4)


def test_merge_key_replaces_nested_mappings_whole(load_config):
    assert load_config("<<: {inner: {weight: 2}}\ninner: {delay: 3}").inner == InnerSection(delay=3)


@pytest.mark.filterwarnings("error")
def test_alias_refers_to_the_latest_anchor(load_config):
    assert load_config("named: {a: &x {delay: 1}, b: &x {delay: 2}, c: {<<: *x}}").named["c"].delay == 2


@pytest.mark.parametrize("base", ["{}", "{a: 1}"])
def test_rejects_exponential_merge_expansion(load_config, base):
    lines = [f"k{n}: &k{n} {{<<: [{', '.join([f'*k{n - 1}'] * 9)}]}}" for n in range(1, 12)]
    with pytest.raises(InputError, match="exceeds the limit of 20,000 values"):
        load_config("\n".join([f"k0: &k0 {base}", *lines]))


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("tilt: 50 deg", "expected less than or equal to 45 deg, got '50 deg'"),
        ("tilt: -80°", "expected greater than or equal to -68.7549 °, got '-80°'"),
        ("tilt: 2 rad", "expected less than or equal to 0.785398 rad, got '2 rad'"),
        ("tilt: 30", "expected less than or equal to 0.785398 rad, got 30; for degrees, write '30 deg'"),
        ("delay: 2500 ms", "expected less than or equal to 2000 ms, got '2500 ms'"),
        ("delay: 0", "expected greater than 0 s, got 0"),
        ("height: 300 CM", "expected less than 250 cm, got '300 CM'"),
        ("weight: 2000 µA", "expected less than or equal to 1000 µA, got '2000 µA'"),
        ("risk: 150 %", "expected less than or equal to 100 %, got '150 %'"),
        ("count: 20000000", "expected less than or equal to 12345678, got 20000000"),
        ("span: [40 deg, 10 deg]", "40 deg exceeds 10 deg"),
    ],
)
def test_error_states_values_in_the_typed_unit(load_config, entry, message):
    with pytest.raises(InputError) as exception_info:
        load_config(f"bounded:\n  {entry}")
    assert str(exception_info.value).endswith(f"a.yaml:2: bounded.{entry.partition(':')[0]}: {message}")


@pytest.mark.parametrize("assignment", ["tilt=-99 deg", "tilt=99 deg", "delay=1 min", "delay=1 h"])
def test_stated_bound_is_accepted(load_config, assignment):
    with pytest.raises(InputError) as exception_info:
        load_config("{}", f"bounded.{assignment}")
    key, bound = assignment.partition("=")[0], re.search("equal to (.*),", str(exception_info.value))[1]
    value = getattr(load_config("{}", f"bounded.{key}={bound}").bounded, key)
    assert any(value == pytest.approx(expected, rel=1e-5) for expected in (-1.2, math.pi / 4, 2))


def test_extends_merges_mappings_and_null_deletes_keys(load_config, tmp_path):
    (tmp_path / "base").mkdir()
    (tmp_path / "base/b.yaml").write_text("directory: .\ninner: {weight: 2, delay: 3}\nnamed: {x: {}, y: {}}")
    config = load_config("extends: base/b.yaml\ninner: {delay: 4}\nnamed: {x: null}", "inner.angle=1")
    assert config.inner == InnerSection(weight=2, delay=4, angle=1)
    assert list(config.named) == ["y"]
    assert config.directory == tmp_path / "base"


def test_error_in_base_file_cites_that_file(load_config, tmp_path):
    (tmp_path / "b.yaml").write_text("name: x\ninner: {delay: soon}")
    with pytest.raises(InputError, match=r"b.yaml:2: inner.delay"):
        load_config("extends: b.yaml\ninner: {weight: 1}")


@pytest.mark.parametrize("assignment", ["inner.delay=soon", "iner.delay=1", "inner", "inner.delay=[1"])
def test_error_in_override_cites_the_assignment(load_config, assignment):
    with pytest.raises(InputError) as exception_info:
        load_config("inner: {delay: 1}", assignment)
    assert str(exception_info.value).startswith(f"--set {assignment}: ")
