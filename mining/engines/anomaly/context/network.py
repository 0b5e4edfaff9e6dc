"""A small neural network that predicts an activity from features, and whether it shares its instant.

The embeddings of the features on one side of a gap add up to a row of hidden units. Three heads read those:
one predicts the next event from the past, one the previous event from the future, and one what lies between
from their sum. There are LANES hidden units and LANES samples in a batch, so every step works on whole rows.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mining.engines.anomaly.context import vectors
from mining.engines.anomaly.context.encoding import Floats32, Mask
from mining.engines.anomaly.context.features import FUTURE, PAST, NetworkInputs
from mining.engines.anomaly.context.vectors import LANES, Rows, Vector, maximum, put, row, zeros
from mining.engines.kernels import inner_kernel, kernel

HEADS = 3
NEXT, PREVIOUS, BETWEEN, IN_PLACE = range(4)  # The last is BETWEEN again, with the gap's next event hidden.
MAX_TIE_LOG_ODDS = 4.0  # Any two events can share an instant by chance.
INITIAL_SCALE = 0.35
HEAD_RATE, EMBEDDING_RATE, BETWEEN_WEIGHT = 0.1, 0.15, 2.0
DECAY, EPSILON = 0.98, 1.0  # Of RMSprop. So large an epsilon keeps a rare feature's first updates small.

Samples = NDArray[np.uint32]  # Twice a gap's number, plus 1 to hide the event after it.
_u = np.uint64  # As an index, it spares the check for a negative one.


class Predictions(NamedTuple):
    """The network's outputs, in natural logarithms, by [task, gap]."""

    surprise: Floats32  # At the true class.
    expected: Floats32  # The surprise to be expected: the prediction's entropy.
    nothing: Floats32  # The surprise had the class been "nothing".
    something: Floats32  # The surprise had it been any activity.
    likeliest: Floats32  # Of the activities.


class Network(NamedTuple):
    """The network's parameters. The names of the fields are keys in stored arrays."""

    # For each head, a row a class and as many for "it is tied". Then a row a feature, and two for whether the
    # two sides share an instant.
    weights: Rows
    prior: Floats32  # [head, class]: the log of how often it was the target.

    @classmethod
    def initial(cls, inputs: NetworkInputs, classes: int, random: np.random.Generator) -> "Network":
        """Return a network with random weights."""
        prior = np.zeros((HEADS, classes + -classes % vectors.ROW_BLOCK), np.float32)
        prior[:, classes:] = -1000
        weights = random.random((2 * prior.size + inputs.feature_count + 2, LANES), np.float32)
        return cls((2 * weights - 1) * INITIAL_SCALE, prior)

    def fit(self, inputs: NetworkInputs, samples: Samples) -> "Network":
        """Return a copy trained on these samples, in order."""
        rows = len(self.weights)
        network = Network(zeros(rows), self.prior.copy())
        network.weights[:] = self.weights
        optimiser = _Optimiser(zeros(rows), zeros(rows), np.zeros(rows, np.bool_))
        _train(network, inputs, samples, _Buffers.of(self), optimiser)
        return network

    def predict(self, inputs: NetworkInputs) -> Predictions:
        gaps = len(inputs.tied)
        outputs = zeros(9, IN_PLACE + 1, -(-gaps // LANES))
        _predict(self, inputs, _Buffers.of(self), outputs)
        by_gap = outputs.reshape(*outputs.shape[:2], -1)[..., :gaps]
        labels, is_event, expected, nothing, something, normaliser, odds, tied, likeliest = by_gap
        shift, against = np.log(normaliser), np.exp(odds)
        if_apart = np.log(1 + against)
        return Predictions(
            shift - labels + is_event * (if_apart - odds * tied),
            shift - expected + is_event * (if_apart - odds * against / (1 + against)),
            shift - nothing,
            shift - np.log(something),
            likeliest,
        )


class _Buffers(NamedTuple):
    """The activations and gradients of one batch."""

    labels: NDArray[np.uint16]  # [head, sample]
    tied: Rows  # [head, sample]
    hidden: Rows  # [head, sample, unit]
    hidden_gradients: Rows  # [head, sample, unit]
    # These serve one head at a time.
    transposed: Rows  # [unit, sample]
    logits: Rows  # [class, sample], less the highest.
    probabilities: Rows  # [class, sample]. They have yet to be divided by their sum.
    odds: Rows  # [0, sample]: the log odds that the true class is tied.

    @classmethod
    def of(cls, network: Network) -> "_Buffers":
        labels, classes = np.zeros((HEADS, LANES), np.uint16), network.prior.shape[1]
        return cls._make(
            [labels, zeros(HEADS), *zeros(2, HEADS, LANES), zeros(LANES), *zeros(2, classes), zeros(1)]
        )


class _Optimiser(NamedTuple):
    """The state of RMSprop, for each row of weights."""

    gradients: Rows  # Summed over the batch.
    squares: Rows  # Of the gradients so far.
    is_touched: Mask


@inner_kernel
def _embed(embeddings: Rows, features: NDArray[np.uint16], begin: np.uint32) -> Vector:
    """Return the sum of the embeddings of one list of features."""
    units, place = vectors.broadcast(0), _u(begin)
    while features[place]:
        units += row(embeddings, features[place])
        place += _u(1)
    return units


@inner_kernel
def _set_inputs(
    embeddings: Rows,
    inputs: NetworkInputs,
    sample: Any,
    past: Vector,
    future: Vector,
    lane: int,
    buffers: _Buffers,
) -> int:
    """Set each head's input for one sample. Return the feature for whether its sides share an instant."""
    gap, hides = _u(sample >> 1), _u(sample & 1)
    to_last, to_next, target = inputs.tied[gap], inputs.tied[gap + hides], inputs.target
    # Not the length of the wait, which would give a hidden event away.
    within = len(embeddings) - 1 - (to_last & to_next)
    put(buffers.hidden, NEXT * LANES + lane, maximum(past, 0))
    put(buffers.hidden, PREVIOUS * LANES + lane, maximum(future, 0))
    put(buffers.hidden, BETWEEN * LANES + lane, maximum(past + future + row(embeddings, within), 0))
    buffers.labels[NEXT, lane], buffers.tied[NEXT, lane] = target[PAST, gap], to_last
    buffers.labels[PREVIOUS, lane], buffers.tied[PREVIOUS, lane] = target[FUTURE, gap + hides], to_next
    buffers.labels[BETWEEN, lane], buffers.tied[BETWEEN, lane] = target[PAST, gap] * hides, to_last | to_next
    return within


@inner_kernel
def _forward(network: Network, head: int, buffers: _Buffers) -> Vector:
    """Compute a head's outputs, and return each sample's softmax denominator."""
    prior, hidden = network.prior[head], buffers.hidden[head]
    labels, logits = buffers.labels[head], buffers.logits
    head_weights = network.weights[2 * head * len(prior) :]
    for lane in range(LANES):
        tie_weights = row(head_weights, len(prior) + labels[lane])
        buffers.odds[0, lane] = vectors.sum_lanes(row(hidden, lane) * tie_weights)
    vectors.transpose(hidden, buffers.transposed)
    vectors.matmul(head_weights, buffers.transposed, logits)
    highest, normaliser = vectors.broadcast(-1e30), vectors.broadcast(0)
    for one in range(len(prior)):
        highest = maximum(highest, row(logits, one) + prior[one])
    for one in range(len(prior)):
        logit = maximum(row(logits, one) + prior[one] - highest, -25)
        probability = vectors.exp(logit)
        put(logits, one, logit)
        put(buffers.probabilities, one, probability)
        normaliser += probability
    return normaliser


@kernel
def _predict(network: Network, inputs: NetworkInputs, buffers: _Buffers, outputs: Rows) -> None:
    features, begin, last = inputs.features, inputs.begin, len(inputs.tied) - 1
    embeddings = network.weights[2 * network.prior.size :]
    sides = np.empty((2 * LANES + 2, LANES), np.float32)
    for batch in range(outputs.shape[2]):
        for lane in range(LANES + 1):
            for side in range(2):
                gap = _u(min(batch * LANES + lane, last))
                put(sides, 2 * lane + side, _embed(embeddings, features, begin[side, gap]))
        for hides in range(2):
            for lane in range(LANES):
                past, future = row(sides, 2 * lane + PAST), row(sides, 2 * (lane + hides) + FUTURE)
                sample = 2 * min(batch * LANES + lane, last - hides) + hides
                _set_inputs(embeddings, inputs, sample, past, future, lane, buffers)
            for head in range(hides * BETWEEN, HEADS):
                _write_outputs(network, head, buffers, outputs, (head + hides) * outputs.shape[2] + batch)


@inner_kernel
def _write_outputs(network: Network, head: int, buffers: _Buffers, outputs: Rows, place: int) -> None:
    logits, probabilities = buffers.logits, buffers.probabilities
    labels, normaliser = buffers.labels[head], _forward(network, head, buffers)
    expected, best = row(probabilities, 0) * row(logits, 0), vectors.broadcast(-99)
    something = likeliest = vectors.broadcast(0)
    for one in range(1, len(logits)):
        logit, probability = row(logits, one), row(probabilities, one)
        expected += probability * logit
        something += probability
        likeliest, best = vectors.where_greater(logit, best, one, likeliest), maximum(logit, best)
    scratch = buffers.transposed
    for lane in range(LANES):
        scratch[0, lane], scratch[1, lane] = logits[labels[lane], lane], labels[lane] > 0
    odds = vectors.minimum(maximum(row(buffers.odds, 0), -MAX_TIE_LOG_ODDS), MAX_TIE_LOG_ODDS)
    found = row(scratch, 0), row(scratch, 1), expected / normaliser, row(logits, 0), something, normaliser
    for number, output in enumerate((*found, odds, row(buffers.tied, head), likeliest)):
        put(outputs, number * outputs.shape[1] * outputs.shape[2] + place, output)


@kernel
def _train(
    network: Network, inputs: NetworkInputs, samples: Samples, buffers: _Buffers, optimiser: _Optimiser
) -> None:
    features, begin, target, first = inputs.features, inputs.begin, inputs.target, 2 * network.prior.size
    counts = np.zeros(network.prior.shape, np.int32)
    for sample in samples:
        gap, hides = _u(sample >> 1), _u(sample & 1)
        counts[NEXT, target[PAST, gap]] += 1
        counts[PREVIOUS, target[FUTURE, gap + hides]] += 1
        counts[BETWEEN, target[PAST, gap] * hides] += 1
    for head in range(HEADS):
        for one in range(len(counts[head])):
            network.prior[head, one] += np.log(counts[head, one] + 0.5)

    embeddings, gradients = network.weights[first:], optimiser.gradients[first:]
    is_touched = optimiser.is_touched[first:]
    begins, within = np.empty((LANES, 2), np.uint32), np.empty(LANES, np.uint32)
    touched = np.empty(len(network.weights) + 1, np.uint32)
    for done in range(0, len(samples) - LANES + 1, LANES):
        batch = samples[done : done + LANES]
        for lane, sample in enumerate(batch):
            for side in range(2):
                begins[lane, side] = begin[side, _u((sample >> 1) + (sample & side))]
                vectors.prefetch(features, begins[lane, side])
        for lane, sample in enumerate(batch):
            past = _embed(embeddings, features, begins[lane, PAST])
            future = _embed(embeddings, features, begins[lane, FUTURE])
            within[lane] = _set_inputs(embeddings, inputs, np.int64(sample), past, future, lane, buffers)
        for head in range(HEADS):
            _backward(network, head, buffers, optimiser)
        for lane in range(LANES):
            both = row(buffers.hidden_gradients, BETWEEN * LANES + lane) * BETWEEN_WEIGHT
            put(gradients, within[lane], row(gradients, within[lane]) + both)
            is_touched[within[lane]] = True
            for side in range(2):
                gradient = both + row(buffers.hidden_gradients, side * LANES + lane)
                place = _u(begins[lane, side])
                while features[place]:
                    feature = features[place]
                    put(gradients, feature, row(gradients, feature) + gradient)
                    is_touched[feature] = True
                    place += _u(1)
        _update(network, optimiser, touched, 1 - done / len(samples))


@inner_kernel
def _backward(network: Network, head: int, buffers: _Buffers, optimiser: _Optimiser) -> None:
    """Compute the gradients of a head's weights, and of its hidden units."""
    hidden, labels = buffers.hidden[head], buffers.labels[head]
    hidden_gradients, errors = buffers.hidden_gradients[head], buffers.probabilities
    gradients, first, ties = optimiser.gradients, 2 * head * len(errors), (2 * head + 1) * len(errors)
    share = 1 / _forward(network, head, buffers)
    for one in range(len(errors)):
        put(errors, one, row(errors, one) * share)
        optimiser.is_touched[_u(first + one)] = True
    for lane in range(LANES):
        errors[labels[lane], lane] -= 1
    against = vectors.exp(vectors.minimum(maximum(0 - row(buffers.odds, 0), -12), 12))
    put(buffers.odds, 0, 1 / (1 + against) - row(buffers.tied, head))
    vectors.matmul(errors.T, network.weights[first:], hidden_gradients)
    vectors.matmul(errors, hidden, gradients[first:ties])
    for lane in range(LANES):
        tie, error = _u(ties + labels[lane]), buffers.odds[0, lane] * (labels[lane] > 0)
        units = row(hidden, lane)
        gradient = row(hidden_gradients, lane) + error * row(network.weights, tie)
        put(hidden_gradients, lane, vectors.where_greater(units, 0, gradient, 0))
        put(gradients, tie, row(gradients, tie) + error * units)
        optimiser.is_touched[tie] = True


@inner_kernel
def _update(network: Network, optimiser: _Optimiser, touched: NDArray[np.uint32], schedule: float) -> None:
    """Take a step of RMSprop, for the rows that the batch has touched."""
    (weights, prior), (gradients, squares, is_touched), count = network, optimiser, 0
    for one in range(len(weights)):
        touched[_u(count)] = one
        count += is_touched[one]
    head_rate, embedding_rate = np.float32(schedule * HEAD_RATE), np.float32(schedule * EMBEDDING_RATE)
    for one in touched[:count]:
        gradient, rate = row(gradients, one), head_rate if one < 2 * prior.size else embedding_rate
        squared = row(squares, one) * DECAY + gradient * gradient
        put(squares, one, squared)
        put(weights, one, row(weights, one) - rate * gradient * vectors.rsqrt(squared + EPSILON))
        put(gradients, one, vectors.broadcast(0))
        is_touched[one] = False
