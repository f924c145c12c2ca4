import datetime

import pytest
from pydantic import TypeAdapter, ValidationError

from standmap.config.dates import DateWindows

WINDOWS = TypeAdapter(DateWindows)
RUN = {"date": datetime.date(2024, 3, 31)}


@pytest.mark.parametrize(
    ("written", "start", "end"),
    [
        ([datetime.date(2023, 6, 1), "2023/8/31"], "2023-06-01", "2023-08-31"),
        ({"start": "2023-06", "end": "2023-08"}, "2023-06-01", "2023-08-31"),
        (2015, "2015-01-01", "2015-12-31"),
        ("-90d", "2024-01-01", "2024-03-31"),
        (["-1y", "-1m"], "2023-03-31", "2024-02-29"),
        (["06-01", "08-31"], "2023-06-01", "2023-08-31"),
        (["12-01", "02-29"], "2023-12-01", "2024-02-29"),
        (["03-01", "03-31"], "2023-03-01", "2023-03-31"),
    ],
)
def test_windows_are_resolved_once_and_saved_as_dates(written, start, end):
    windows = WINDOWS.validate_python({1: written}, context=RUN)
    saved = WINDOWS.dump_python(windows, mode="json")
    assert saved == {"1": {"start": start, "end": end}}
    assert WINDOWS.validate_python(saved) == windows


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        (["2023-08-31", "2023-06-01"], "after its end"),
        (["01/02/2023", "today"], "not a date"),
        (["31-08", "01-09"], "not a month and a day"),
        (["06-01", "today"], "has no year"),
        (["2023-02-30", "today"], "not a date"),
        ({"from": "2023", "end": "2024"}, "unknown key"),
    ],
)
def test_unclear_windows_are_refused(written, cause):
    with pytest.raises(ValidationError, match=cause):
        WINDOWS.validate_python({"a": written}, context=RUN)
