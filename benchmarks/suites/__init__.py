"""One module a benchmark, each with run(bench)."""
