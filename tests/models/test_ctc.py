import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from boxadjuster.models.ctc import Frames, log_likelihoods


@given(st.integers(0, 99), st.lists(st.text("abc", max_size=20), min_size=1, max_size=5))
def test_likelihoods_are_torchs_where_every_class_is_listed(seed, texts):
    table = np.random.default_rng(seed).dirichlet(np.full(4, 2), 44)
    order = np.argsort(-table)
    frames = Frames(np.array([0, *b"abc"])[order], np.take_along_axis(table, order, 1))
    for text, ours in zip(texts, log_likelihoods([frames] * len(texts), texts), strict=True):
        letters = torch.tensor([ord(c) - 96 for c in text], dtype=torch.long)
        loss = torch.nn.functional.ctc_loss(torch.tensor(table).log(), letters, (44,), (len(text),), reduction="sum")
        assert ours == pytest.approx(-loss.item(), abs=1e-4)
