import os

from sim.study.cache import Cache, clear_cache, list_entries


def test_evicts_least_recently_used_entries_over_the_size_limit(tmp_path, monkeypatch):
    monkeypatch.setenv("PERCEPT_TWIN_CACHE", str(tmp_path))
    monkeypatch.setenv("PERCEPT_TWIN_CACHE_LIMIT", "2.5 KB")
    (tmp_path / "unrelated.txt").write_text("unrelated")
    cache = Cache(real_people=False)
    for timestamp, key in enumerate("abcd"):
        cache.put(key, "entry", bytes(1000))
        os.utime(next(tmp_path.rglob(f"{key}.entry")), (timestamp, timestamp))
    assert [entry.path.stem for entry in list_entries()] == ["c", "d"]
    clear_cache()
    assert [path.name for path in tmp_path.iterdir()] == ["unrelated.txt"]
