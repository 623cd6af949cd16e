"""The sentences of earlier format versions follow new names."""

from pathlib import Path

import pytest

import nlica
from nlica.io.models.container import pack, unpack
from nlica.io.models.migration.reasons import split_sentences

KEPT = Path(__file__).parent
BLEND = "It recurs, but may be a blend with {}: with as many sources as variables, a mixing fits."
WARNING = "Dependence is left among the sources ({0} and {1}; {1} and {2}; …). The true causes may."
NOTE = "{} barely moves 'It', although the support says that it does."


def test_a_reason_of_version_1_follows_a_new_name():
    model = nlica.load(KEPT / "version-1" / "sparse.nlica").rename_sources({"s2": "{load}"})
    assert "may be a blend with {load}: they drive" in model.diagnostics_.reasons[0]


@pytest.mark.parametrize("names", [["s1", "s11", "s2"], ["It", "in and out", "(a.*"]])
def test_each_kind_of_sentence_is_taken_apart(names):
    rough = " In a single row, the data do not pin it down."
    partners = f"It is not independent of {names[0]} and {names[1]}.{rough}"
    fields = {
        "names": names,
        "groups": [names[:2]],
        "reasons": [BLEND.format("a stale name"), "It drives 3 variables.", partners],
        "warnings": [WARNING.format(*names)],
        "notes": [NOTE.format(names[1]), "'s1' is constant."],
    }
    split_sentences({"diagnostics": {"fields": fields}})

    def read(kind):
        return ["".join(map(str, parts)) for parts in fields[kind]]

    partners = f"It is not independent of 0 and 1.{rough}"
    assert read("reason_parts") == [BLEND.format(1), "It drives 3 variables.", partners]
    assert read("warning_parts") == [WARNING.format(0, 1, 2)]
    assert read("note_parts") == [NOTE.format(1), "'s1' is constant."]


def test_a_sentence_about_no_source_of_the_model_is_refused(tmp_path):
    nlica.save(nlica.load(KEPT / "version-2" / "linear.nlica"), path := tmp_path / "rig.nlica")
    with path.open("rb") as file:
        description, arrays = unpack(file)
    description["fitted"]["diagnostics"]["fields"]["note_parts"] = [[7, " moves."]]
    path.write_bytes(pack(description, arrays))
    with pytest.raises(nlica.InputError, match="do not fit together"):
        nlica.load(path)
