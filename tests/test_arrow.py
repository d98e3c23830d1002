"""The conversions through buffers give what pyarrow's own give."""

import numpy as np
import pyarrow as pa
import pytest

from portab import arrow


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int32, np.int64, np.float32, np.float64])
@pytest.mark.parametrize("part", [slice(0), slice(None), slice(3, 20), slice(None, None, -3)])
def test_numbers_go_there_and_back(dtype, part):
    generator = np.random.default_rng(1)
    whole, missing = generator.integers(0, 4, 29).astype(dtype), generator.random(29)[part] < 0.3
    assert arrow.from_numpy(whole[part]).equals(pa.array(whole[part]))
    assert arrow.from_numpy(whole[part], missing).equals(pa.array(whole[part], mask=missing))
    back = arrow.as_mask if dtype is bool else arrow.to_numpy
    np.testing.assert_array_equal(back(pa.array(whole)[part]), whole[part], strict=True)


@pytest.mark.filterwarnings("ignore:.*DLPack")  # of NumPy's second try
def test_a_null_is_not_read_as_a_number():
    with pytest.raises((pa.ArrowException, BufferError), match="null"):
        arrow.to_numpy(pa.array([1, None]))


@pytest.mark.parametrize("texts", [[], [""], ["", "rs1", "Yorùbá", "", "汉"]])
def test_text_keeps_every_cell(texts):
    assert arrow.strings(texts).equals(pa.array(texts, pa.string()))
    joined = np.frombuffer("\t".join([*texts, "last"]).encode(), np.uint8)
    assert arrow.split_text(joined, "\t").to_pylist() == [*texts, "last"]


def test_bytes_that_are_no_text_are_refused():
    with pytest.raises(pa.ArrowInvalid):
        arrow.split_text(np.frombuffer(b"a\t\xff", np.uint8), "\t")
