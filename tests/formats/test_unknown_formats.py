"""An entry of the trail in a format that no release had."""

import pytest

from store.audit import Stored

EVENT = '{"at": "2026-01-01T00:00:00Z", "event": "thread.reset"}'


@pytest.mark.parametrize("stored_format", ["0", "-1", "two"])
def test_it_counts_as_damaged_and_stops_no_reader(stored_format):
    assert Stored("1-0", {"format": "2", "json": EVENT}).event
    assert Stored("1-0", {"format": stored_format, "json": EVENT}).event is None
