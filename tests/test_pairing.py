"""Each axis's table of products, multiplied out, against the definition of a correlation."""

from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from fastconv._axis import Axis
from fastconv._plan.pairing import form

axes = st.builds(
    Axis,
    st.just(50),
    st.just(50),
    st.integers(1, 12),
    st.integers(1, 4),
    st.integers(1, 4),
    st.integers(-3, 9),
    st.booleans(),
)


def window(axis, output):
    if not axis.transposed:
        return {(output * axis.stride + tap * axis.dilation - axis.before, tap) for tap in range(axis.taps)}
    reaches = ((output + axis.before - tap * axis.dilation, tap) for tap in range(axis.taps))
    return {(reach // axis.stride, tap) for reach, tap in reaches if reach % axis.stride == 0}


@given(axes, st.booleans())
def test_each_output_is_its_window_and_touches_nothing_else(axis, paired):
    table = form(axis, paired)
    for position, slots in zip(table.positions, table.outputs, strict=True):
        terms = Counter()
        for slot, sign in slots:
            for product in (product for product in table.products if product.slot == slot):
                terms.update(
                    {(cell, tap): sign * left * right for cell, left in product.cells for tap, right in product.taps}
                )
        assert {term: factor for term, factor in terms.items() if factor} == dict.fromkeys(window(axis, position), 1)
        assert {cell for cell, _ in terms} == {cell for cell, _ in window(axis, position)}


def test_pairing_saves_a_third_of_three_taps():
    assert [len(form(Axis(50, 50, taps), True).products) for taps in (2, 3, 4, 5, 6, 7)] == [3, 4, 6, 7, 8, 10]
