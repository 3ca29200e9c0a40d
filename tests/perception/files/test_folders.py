import pytest

from perception.common.errors import InputError
from perception.common.names import compute_name_key, normalise_name
from perception.files.folders import list_entries, people


def create_files(directory, relative_paths):
    paths = [directory / relative_path for relative_path in relative_paths]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.touch()
    return paths


@pytest.mark.parametrize(
    ("spellings", "expected_name"),
    [
        (["Jose\u0301", "Jos\u00e9"], "Jos\u00e9"),
        (["Ada", "Ada ", "ada"], "Ada"),
        ([" Ada  King", "Ada\u00a0King"], "Ada King"),
        (["STRAUSS", "Strau\u00df"], "STRAUSS"),
    ],
)
def test_spellings_of_one_name_are_one_person_with_all_encounters(tmp_path, spellings, expected_name):
    paths = create_files(tmp_path, [f"{name}/{index}.jpg" for index, name in enumerate(spellings)])
    assert people(tmp_path) == {expected_name: paths}
    assert {compute_name_key(name) for name in spellings} == {compute_name_key(expected_name)}
    assert normalise_name(spellings[0]) == expected_name


def test_accents_and_inner_spaces_distinguish_people(tmp_path):
    names = ["Ann a", "Anna", "Jose", "Jos\u00e9"]
    create_files(tmp_path, [f"{name}/a.jpg" for name in names])
    assert list(people(tmp_path)) == names


@pytest.mark.parametrize(
    ("name", "message"), [("Jos\udce9", r"Jos\\xe9: .* not valid UTF-8; rename it"), (" ", "name is blank")]
)
def test_rejects_directory_name_that_cannot_name_a_person(tmp_path, name, message):
    create_files(tmp_path, [f"{name}/a.jpg"])
    with pytest.raises(InputError, match=message):
        people(tmp_path)


def test_recordings_named_like_notes_are_not_ignored(tmp_path):
    recordings = create_files(tmp_path, ["Licence.wav", "README.CSV", "license_photo.gif", "readme_shot.png"])
    create_files(tmp_path, ["README", "LICENSE-MIT", "readme.rst", "a.txt", "camera_info.yaml", "._a.jpg"])
    assert list_entries(tmp_path) == recordings
