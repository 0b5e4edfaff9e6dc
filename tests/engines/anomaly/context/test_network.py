import numba
import numpy as np
import pytest

from mining.engines.anomaly.context import network, vectors
from mining.engines.anomaly.context.encoding import EncodedLog, ReferenceNames
from mining.engines.anomaly.context.features import FUTURE, PAST, ActivityClasses, extract_features
from mining.engines.anomaly.context.network import BETWEEN, IN_PLACE, NEXT, PREVIOUS, Network
from mining.engines.logs.event_log import EventLog
from tests.engines.anomaly.context.recount import traces
from tests.engines.anomaly.context.tangled import tangled_log

LOG = tangled_log(5)
ENCODED = EncodedLog.of(LOG, ReferenceNames.of(LOG))
CLASSES = ActivityClasses.of(ENCODED)


def features_at(inputs, side, gap):
    rest = inputs.features[inputs.begin[side, gap] :]
    return rest[: np.argmin(rest)]


def plainly(weights, prior, inputs, head, gap, hides):
    """Return the log probabilities of the classes, and the surprise at the true one."""
    embeddings, size = weights[2 * prior.size :], prior.shape[1]
    past, future = (
        embeddings[features_at(inputs, *it)].sum(axis=0) for it in ((PAST, gap), (FUTURE, gap + hides))
    )
    ties = inputs.tied[[gap, gap + hides]]
    hidden, truth, tied = [
        (past, inputs.target[PAST, gap], ties[0]),
        (future, inputs.target[FUTURE, gap + hides], ties[1]),
        (past + future + embeddings[-1 - ties.all()], inputs.target[PAST, gap] * hides, ties.any()),
    ][head]
    logits, odds = (weights[2 * head * size :][: 2 * size] @ hidden.clip(0)).reshape(2, size)
    logits = logits + prior[head] - np.logaddexp.reduce(logits + prior[head])
    odds = odds[truth].clip(-network.MAX_TIE_LOG_ODDS, network.MAX_TIE_LOG_ODDS)
    return logits, -logits[truth] + (truth > 0) * np.logaddexp(0, -odds if tied else odds)


@pytest.fixture(scope="module")
def inputs():
    return extract_features(ENCODED, CLASSES)


def test_predictions_are_those_of_plain_arithmetic(inputs):
    random = np.random.default_rng(0)
    samples = random.integers(2 * len(inputs.tied) - 2, size=3000).astype(np.uint32)
    fitted = Network.initial(inputs, CLASSES.count, random).fit(inputs, samples)
    predictions = fitted.predict(inputs)
    for gap in [*range(70), len(inputs.tied) - 2]:
        for question in (NEXT, PREVIOUS, BETWEEN, IN_PLACE):
            logits, surprise = plainly(*fitted, inputs, min(question, BETWEEN), gap, question == IN_PLACE)
            assert predictions.surprise[question, gap] == pytest.approx(surprise, abs=0.02)
            assert predictions.nothing[question, gap] == pytest.approx(-logits[0], abs=0.02)
            assert predictions.likeliest[question, gap] == 1 + logits[1:].argmax()


def test_a_batch_moves_each_weight_down_its_gradient(inputs):
    random = np.random.default_rng(1)
    samples = random.integers(2 * len(inputs.tied) - 2, size=network.LANES).astype(np.uint32)
    before = Network.initial(inputs, CLASSES.count, random)
    after = before.fit(inputs, samples)

    def loss(weights, emphasis):
        asked = [(head, *divmod(int(sample), 2)) for sample in samples for head in range(network.HEADS)]
        return sum(
            emphasis ** (it[0] == BETWEEN) * plainly(weights, after.prior, inputs, *it)[1] for it in asked
        )

    moved = np.argwhere(after.weights != before.weights)
    for place in map(tuple, random.permutation(moved)[:25]):
        is_embedding = place[0] >= 2 * before.prior.size
        rate, emphasis = (
            (network.EMBEDDING_RATE, network.BETWEEN_WEIGHT) if is_embedding else (network.HEAD_RATE, 1)
        )
        weights, nudged = (before.weights.astype(float) for _ in range(2))
        nudged[place] += 1e-6
        gradient = (loss(nudged, emphasis) - loss(weights, emphasis)) / 1e-6
        step = rate * gradient / np.sqrt(gradient**2 + network.EPSILON)
        assert before.weights[place] - after.weights[place] == pytest.approx(step, abs=0.005)


def test_a_gap_is_told_nothing_of_its_other_side(inputs):
    gap = 0
    for events in traces(LOG)[:25]:
        for cut in range(1, len(events)):
            parts = EventLog.of({"past": events[:cut], "future": events[cut:]})
            apart = extract_features(EncodedLog.of(parts, ENCODED.names), CLASSES)
            assert features_at(inputs, PAST, gap + cut).tolist() == features_at(apart, PAST, cut).tolist()
            assert (
                features_at(inputs, FUTURE, gap + cut).tolist()
                == features_at(apart, FUTURE, cut + 1).tolist()
            )
        gap += len(events) + 1


def test_vectors_round_as_numpy_does_so_that_a_seed_gives_one_result_however_they_are_compiled():
    @numba.njit
    def compute(rows):
        a, b, c = vectors.row(rows, 0), vectors.row(rows, 1), vectors.row(rows, 2)
        vectors.put(rows, 0, a * b + c)
        vectors.put(rows, 1, a * vectors.rsqrt(b))
        return vectors.sum_lanes(c)

    for seed in range(10):
        rows = np.random.default_rng(seed).random((3, vectors.LANES), np.float32)
        a, b, c = rows.copy()
        assert compute(rows) == c.reshape(2, 2, 2, 2, 2).sum(0).sum(0).sum(0).sum(0).sum(0)
        assert rows[:2].tolist() == [(a * b + c).tolist(), (a * (1 / np.sqrt(b))).tolist()]
