import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from boxadjuster.models.ctc import Frames, log_likelihoods


@given(st.integers(0, 99), st.lists(st.tuples(st.text("abc", max_size=20), st.integers(0, 30)), min_size=1, max_size=5))
def test_likelihoods_are_torchs_where_every_class_is_listed(seed, asked):
    rng, texts = np.random.default_rng(seed), [text for text, _ in asked]
    tables = [rng.dirichlet(np.full(4, 2), 2 * len(text) + 1 + spare) for text, spare in asked]
    crops = [Frames(np.array([0, *b"abc"])[np.argsort(-table)], -np.sort(-table)) for table in tables]
    for text, table, ours in zip(texts, tables, log_likelihoods(crops, texts), strict=True):
        letters, sizes = torch.tensor([ord(c) - 96 for c in text], dtype=torch.long), ((len(table),), (len(text),))
        loss = torch.nn.functional.ctc_loss(torch.tensor(table).log(), letters, *sizes, reduction="sum")
        assert ours == pytest.approx(-loss.item(), abs=1e-4)
