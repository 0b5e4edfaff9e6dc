"""What indicators add to the features below them. `mining.features` finds these by name."""

from mining.indicators.services import comparison, stored

comparison_bases, comparison_division = comparison.bases, comparison.division
log_changed = stored.refresh_log
