"""Units of time. Every engine counts in microseconds, and times are since 1970 in UTC."""

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
