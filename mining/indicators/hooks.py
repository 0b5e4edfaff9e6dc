"""What indicators add to the features below them. `mining.features` finds these by name."""

from mining.indicators.services import comparison

comparison_bases, comparison_division = comparison.bases, comparison.division
