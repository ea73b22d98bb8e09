"""Every kind of array, the dtype rules, and `out=`."""

import numpy as np
import pytest

import fastconv
from fastconv import reference

from .cases import Case, layer, normal, small_integers

both = pytest.mark.parametrize("module", [fastconv, reference])
CASE = layer((2, 16, 12, 12), (16, 16, 3, 3), padding=1)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    moved = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


def mapped(array, folder):
    np.save(path := folder / f"{len(list(folder.iterdir()))}.npy", array)
    return np.load(path, mmap_mode="r+")


class Wrapped:
    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return self.array


KINDS = {
    "read-only": read_only,
    "strided": lambda array: np.repeat(array, 3, axis=-1)[..., 1::3],
    "reversed": lambda array: np.flip(np.flip(array).copy()),
    "fortran": np.asfortranarray,
    "unaligned": unaligned,
    "big-endian": lambda array: read_only(array.astype(array.dtype.newbyteorder(">"))),
    "array-like": Wrapped,
    "buffer": memoryview,
}


@pytest.mark.parametrize("case", [CASE, layer((2, 1, 5), (2, 1, 2))], ids=["dense", "tiny"])
@pytest.mark.parametrize("kind", [*KINDS, "mapped"])
def test_any_array_gives_the_bits_of_a_contiguous_one(kind, case, rng, tmp_path):
    operands = [*case.operands(normal(rng)), normal(rng)(case.w[:1])]
    expected = case.passes(*map(read_only, operands))
    changed = [mapped(array, tmp_path) if kind == "mapped" else KINDS[kind](array) for array in operands]
    for _ in range(2):  # a repeated call may take a shortcut
        for got, wanted in zip(case.passes(*changed), expected, strict=True):
            np.testing.assert_array_equal(got, wanted, strict=True)
            assert type(got) is np.ndarray
            assert got.flags.c_contiguous
    for array, original in zip(changed, operands, strict=True):
        np.testing.assert_array_equal(np.asarray(array), original)


def test_a_shape_may_be_an_array_or_a_list():
    for size in [(7,), (8,)] * 2:
        for given in (np.array(size), list(size), size):
            assert fastconv.conv1d_input(given, np.ones(3), np.ones(3), stride=2).shape == size


def test_weights_updated_in_place_are_seen(rng):
    for case in (CASE, layer((1, 1, 5), (1, 1, 2))):
        x, w, _ = case.operands(small_integers(rng))
        for _ in range(3):
            w += 1
            np.testing.assert_array_equal(case.forward(x, w), case.forward(x, w, module=reference))


@both
@pytest.mark.parametrize(
    ("first", "second", "bias", "expected"),
    [
        ("float32", "float32", None, "float32"),
        ("float32", "float64", None, "float64"),
        ("float16", "float16", None, "float16"),
        ("float16", "float32", None, "float32"),
        ("uint8", "float32", None, "float32"),
        ("int32", "float32", None, "float64"),
        ("complex64", "float32", None, "complex64"),
        ("complex64", "float64", None, "complex128"),
        ("bool", "bool", None, "int64"),
        ("uint64", "int8", None, "int64"),
        ("float32", [1, 2], np.zeros(1), "float32"),
        ([0.5, 1.0, 1.0], "float16", None, "float16"),
        ("float32", [1j, 2], None, "complex64"),
        ("complex64", [0.5, 2], None, "complex64"),
        ("uint8", [0.5, 2], None, "float64"),
        ([1, 1, 1], [1, 2], None, "int64"),
        ("uint8", "int8", 0.5, "float64"),
        ("uint8", "int8", 3, "int64"),
        ("float32", "float32", 1j, "complex64"),
        ("float16", "float16", np.float64(1), "float16"),
        ("int8", "int8", 1j, "complex128"),
    ],
    ids=str,
)
def test_result_dtype(module, first, second, bias, expected):
    x, w = (np.ones(size, kind) if isinstance(kind, str) else kind for kind, size in ((first, 3), (second, 2)))
    exact = np.correlate(np.asarray(x, complex), np.conj(np.asarray(w, complex))) + (0 if bias is None else bias)
    for _ in range(2):
        got = module.conv1d(x, w, bias)
        assert got.dtype == expected
        np.testing.assert_array_equal(got, exact)


def test_float16_is_summed_in_float32():
    assert fastconv.conv1d(np.ones(4096, np.float16), np.ones(4096, np.float16)).tolist() == [4096]
    assert fastconv.conv1d(np.float16([6e4, 6e4]), np.float16([1, 1])).tolist() == [np.inf]


@both
def test_complex_gradients_conjugate_the_other_operand(module):
    x, w, g = np.array([1 + 2j]), np.array([3 + 5j]), np.array([7 + 11j])
    for forward, backward in [
        (module.conv1d, module.conv1d_backward),
        (module.conv_transpose1d, module.conv_transpose1d_backward),
    ]:
        assert forward(x, w) == x * w
        assert backward(x, w, g) == (g * w.conj(), g * x.conj(), g)


@pytest.mark.parametrize("bits", [20, 24, 25, 46, 52, 53])
def test_integers_are_exact_up_to_the_limit(bits, rng):
    case = layer((1, 32, 12, 12), (32, 32, 3, 3))
    largest = int((2**bits / (32 * 9)) ** 0.5)
    x, w, g = case.operands(lambda shape: rng.choice([largest, largest - 1, -largest], shape, p=[0.5, 0.45, 0.05]))
    for got, expected in zip(case.passes(x, w, g), case.passes(x, w, g, module=reference), strict=True):
        np.testing.assert_array_equal(got, expected, strict=True)


@both
def test_integers_beyond_the_limit_are_refused(module):
    assert module.conv1d(np.uint64([2**52, 2**52]), [1, 1]).tolist() == [2**53]
    for x, w, bias in [([2**52, 2**52], [1, 1], 1), (np.uint64([2**64 - 1]), [1], None), ([-(2**63)], [1], None)]:
        with pytest.raises(OverflowError, match="float64"):
            module.conv1d(x, w, bias)
    with pytest.raises(OverflowError):  # the border repeats the one cell nine times
        module.conv1d_input((1,), [1], [2**50 + 1] * 9, padding=4, padding_mode="replicate")


def calls(x, w, g):
    return [
        lambda **out: fastconv.conv2d(x, w, padding=1, **out),
        lambda **out: fastconv.conv2d_input(x.shape, w, g, padding=1, padding_mode="reflect", **out),
        lambda **out: fastconv.conv2d_weight(x, w.shape, g, padding=1, **out),
        lambda **out: fastconv.conv_transpose2d(x, w[..., :1], stride=2, **out),
    ]


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.complex64, np.int8])
@pytest.mark.parametrize("kind", ["plain", "strided", "reversed", "fortran", "unaligned", "mapped"])
def test_out_is_filled_and_returned(kind, dtype, rng, tmp_path):
    for call in calls(*CASE.operands(small_integers(rng, dtype))):
        expected = call()
        stale = np.full_like(expected, 99 if dtype is np.int8 else np.nan)
        out = mapped(stale, tmp_path) if kind == "mapped" else KINDS.get(kind, np.copy)(stale)
        assert call(out=out) is out
        np.testing.assert_array_equal(out, expected)


def test_out_may_map_the_input_under_another_name(rng, tmp_path):
    x, w = mapped(normal(rng)((300, 300)), tmp_path), normal(rng)((5, 5))
    (tmp_path / "link").hardlink_to(x.filename)
    expected = fastconv.conv2d(x, w, padding=2)
    np.testing.assert_array_equal(fastconv.conv2d(x, w, padding=2, out=np.load(tmp_path / "link", "r+")), expected)


def test_a_complex_bias_leaves_a_real_infinity_alone():
    assert fastconv.conv1d(np.array([1, np.inf]), np.array([1.0]), 2 + 1j).tolist() == [3 + 1j, complex(np.inf, 1)]


def test_a_list_as_gradient_takes_the_weights_precision():
    assert (
        fastconv.conv1d_backward(np.ones(3, np.complex64), np.ones(2, np.complex64), [1j, 1]).bias.dtype == np.complex64
    )


def test_border_cells_that_no_tap_reads_do_not_count_towards_overflow():
    case, w, g = (
        Case((8, 8), (3, 3), {"dilation": 300, "padding": "same", "padding_mode": "edge"}),
        np.full((3, 3), 10**6),
        np.full((8, 8), 10**6),
    )
    assert case.backward(g, w, g).input.sum() == 9 * 64 * 10**12


def test_out_may_overlap_an_input(rng, tmp_path):
    x, w = normal(rng)((300, 300)), normal(rng)((5, 5))
    expected = fastconv.conv2d(x, w, padding=2)
    first = mapped(x, tmp_path)
    second = np.load(first.filename, mmap_mode="r+")
    shifted = np.concatenate([x, x])
    for source, out in [(first, second), (shifted[:300], shifted[100:400]), (x, x)]:
        np.testing.assert_array_equal(fastconv.conv2d(source, w, padding=2, out=out), expected)


@pytest.mark.parametrize("last", [False, True])
def test_a_repeated_call_leaves_out_the_same_taps(last, rng):
    """On so small a map, the first row and column of taps meet only padding."""
    case = layer((3, 4, 2, 2), (5, 4, 3, 3), stride=2, padding=1)
    case = case.channels_last() if last else case
    for _ in range(3):
        x, w, g = case.operands(small_integers(rng))
        for suffix, operands in [("", (x, w)), ("_input", (x.shape, w, g)), ("_weight", (x, w.shape, g))]:
            got, expected = (case.function(suffix, m)(*operands, **case.options) for m in (fastconv, reference))
            np.testing.assert_array_equal(got, expected)
            got.fill(np.nan)  # the next result may get this memory


def test_a_very_large_result_starts_on_a_huge_page():
    result = fastconv.conv1d(np.ones((1, 1, 2**20), np.float32), np.ones((8, 1, 1), np.float32))
    assert result.ctypes.data % 2**21 == 0
    assert result.min() == result.max() == 1
