"""Merging tokens."""

import io

import numpy as np
import pytest

from whichnext.services.feature_extraction.device import Device
from whichnext.services.feature_extraction.parts import parts_of
from whichnext.services.feature_extraction.vit import merging
from whichnext.services.feature_extraction.vit.graph import INPUT, Graph, Session
from whichnext.services.feature_extraction.vit.tower import Linear, Norm
from whichnext.shared.contracts.extraction import EncoderChoice

WIDTH = 16
A, B, C = np.random.default_rng(0).normal(size=(3, WIDTH)).astype(np.float32)


def merged(tokens, attention, count, writing=0 * A):
    """The tokens that are left, by size, when every token spreads its attention so."""
    graph, groups = Graph(io.BytesIO()), merging.Groups.of_patches(len(tokens))
    weights = np.tile(np.float32(attention) / sum(attention), (1, len(tokens), 1))
    groups = merging.attended(graph, groups, graph.op("Identity", weights), 1)
    left, groups = merging.merged(
        graph, INPUT, groups, Norm(np.ones(WIDTH), np.zeros(WIDTH), 1e-6), Linear(writing[None], np.zeros(1)), count
    )
    session = Session(graph.serialize((1, len(tokens), WIDTH), [left, groups.sizes]))
    (left,), (sizes,) = session.run(None, {INPUT: np.array([tokens])})
    return left[np.argsort(sizes)], sorted(sizes)


def test_similar_tokens_become_their_mean():
    left, sizes = merged([A, B, A + C / 10, C, B + C / 10, A - C / 10], [1, 2, 3, 4, 5, 6], 3)
    assert sizes == [1, 2, 3]
    np.testing.assert_allclose(left, [C, B + C / 20, A], atol=1e-6)


def test_tokens_that_draw_attention_stay_apart_before_others_that_differ_more():
    left, sizes = merged([A, A + C / 5, B, B + C / 2], [100, 101, 1, 2], 3)
    assert sizes == [1, 1, 2]
    np.testing.assert_allclose(left[2], B + C / 4, atol=1e-6)


def test_identical_tokens_that_draw_no_attention_leave_no_group_empty():
    left, sizes = merged([A] * 6, [1, 0, 0, 0, 0, 0], 4)
    assert sizes == [1, 1, 1, 3]
    np.testing.assert_allclose(left, [A] * 4, atol=1e-6)


def test_writing_stays_apart_and_gets_more_tokens():
    features = np.array([A, B, C]) - np.mean([A, B, C], axis=1, keepdims=True)
    finds_a = np.linalg.pinv(features)[:, 0]
    assert merged([A, A + C / 5, B, B + C / 6, B - C / 6], [1, 2, 3, 4, 5], 1, finds_a)[1] == [1, 1, 3]


@pytest.mark.parametrize(
    ("choice", "device", "expected"),
    [
        ({}, Device(), "int8-merged"),
        ({"framing": {"tiles": (2, 2)}}, Device(), "int8"),
        ({"framing": {"crop": (0, 0, 1, 0.5)}}, Device(), "int8"),
        ({"framing": {"tiles": (2, 2)}, "options": {"precision": "merged"}}, Device(), "int8-merged"),
        ({"framing": {"tiles": (2, 2)}, "keep": "siglip2-base.0.r1.int8-merged.tiles2x2"}, Device(), "int8-merged"),
        ({"framing": {"tiles": (2, 2)}}, Device(runtime="torch"), "float32"),
    ],
)
def test_a_new_pool_of_small_targets_keeps_every_token(choice, device, expected):
    (part,) = parts_of(EncoderChoice(name="siglip2-base", **choice)).values()
    assert part.precision(device) == expected
