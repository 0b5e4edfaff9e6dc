"""Asks the engine whether some cases fit a pathway."""

from mining.engines.pathways.conformance.alignment import align
from tests.engines.pathways.reference import log_of


def fits(pathway, *cases):
    return align(pathway, log_of(*cases)).fits.tolist()
