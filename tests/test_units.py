import pytest

from liveau.units import SIDES, Unit, mirrored_order

TYPED = {
    "AU12": ["AU12", "au12", "12", " AU 12 ", "AU-12", "AU_012"],
    "AU02": ["2", "AU2", "02"],
    "AU12_left": ["AU12_left", "AU12_L", "au12l", "L12", "AU L12", "left AU12", "AU12 (left)", "12 Left"],
    "AU12_right": ["AU12_right", "AU12_R", "R12", "r12", "AU12R", "au12_r"],
}


@pytest.mark.parametrize(("name", "text"), [(name, text) for name, texts in TYPED.items() for text in texts])
def test_a_unit_is_read_as_people_type_it(name, text):
    assert Unit.parse(text).name == name


@pytest.mark.parametrize("text", ["", "AU", "0", "-12", "smile", "12C", "L12R", "AU12_level", "1+2", "1.5", "AU12_c"])
def test_other_text_is_refused(text):
    with pytest.raises(ValueError, match="is not an Action Unit"):
        Unit.parse(text)


def test_openfaces_intensity_column_is_not_taken_for_a_right_side():
    with pytest.raises(ValueError, match="write AU12 or AU12_right"):
        Unit.parse("AU12_r")


def test_every_name_reads_back():
    units = [Unit(number, side) for number in range(1, 100) for side in (None, *SIDES)]
    assert [Unit.parse(unit.name) for unit in units] == units
    assert Unit(12, "left").description == "lip corner puller, left"


def test_a_mirror_swaps_sides_and_nothing_else():
    assert mirrored_order(["AU02_right", "AU12", "AU12_left", "AU12_right", "AU02_left"]) == [4, 1, 3, 2, 0]
    with pytest.raises(ValueError, match="lacks AU12_right"):
        mirrored_order(["AU12_left"])
