import runpy

from careweb.commands import compile as command
from careweb.local import compiled


def test_a_start_compiles_only_after_a_source_has_changed_or_the_compiled_code_is_gone(tmp_path, monkeypatch):
    source, rehearsals = tmp_path / "engine.py", []
    monkeypatch.setattr(compiled, "ENGINES", tmp_path)
    monkeypatch.setattr(command, "_rehearse", lambda: rehearsals.append(source.read_text()))
    monkeypatch.setattr("os.nice", lambda _: 0)
    for text, cache in [("old", "first"), ("newer", "first"), (None, "second")]:
        if text:
            source.write_text(text)
        (tmp_path / cache).mkdir(exist_ok=True)
        monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / cache))
        for _ in range(2):
            runpy.run_module("careweb.local.compiler", run_name="__main__")
    assert rehearsals == ["old", "newer", "newer"]
