"""Reading only what changed gives the same sessions as reading everything."""

import tempfile
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from desired_state.releases import NEWEST
from observers.session_file import SessionFile
from tests.lab.stores import Stores

KEYS = [f"agent:main:{number}" for number in range(60)]
NOW = 1_800_000_000_000
ENTRIES = st.none() | st.fixed_dictionaries(
    {"updatedAt": st.integers(NOW - 100_000, NOW + 100_000)},
    optional={
        "status": st.sampled_from(["running", "done"]),
        "activeWriterRunId": st.just("a"),
        "sandbox": st.just("required"),
    },
)


@given(st.lists(st.dictionaries(st.sampled_from([*KEYS, "agent:main:new", "agent:"]), ENTRIES, max_size=4), max_size=6))
def test_after_any_writes(batches):
    with tempfile.TemporaryDirectory() as state:
        stores = Stores(Path(state), NEWEST.version)
        expected = {key: {"updatedAt": NOW - number * 1000} for number, key in enumerate(KEYS)}
        stores.put_sessions("main", expected)
        file = SessionFile(str(stores.session_file("main")), "main", NEWEST)
        file.refresh()
        for batch in batches:
            # The gateway moves `updatedAt` with every write.
            batch = {k: e for k, e in batch.items() if not e or e["updatedAt"] != expected.get(k, {}).get("updatedAt")}
            stores.put_sessions("main", batch)
            expected = {key: entry for key, entry in (expected | batch).items() if entry and key != "agent:"}
            file.refresh()
            assert {
                key: (round(s.updated_at * 1000), s.running, s.traits.required) for key, s in file.rows.items()
            } == {
                key: (e["updatedAt"], e.get("status") == "running" or "activeWriterRunId" in e, "sandbox" in e)
                for key, e in expected.items()
            }
