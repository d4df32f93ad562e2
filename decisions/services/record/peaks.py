"""Coarse copies of the sizes that change most, so that weeks of them can be drawn from few rows."""

from collections.abc import Iterable

from decisions.models import GroupPeak, ZonePeak
from decisions.services.record.recording import Recording
from decisions.services.record.rows import IntervalTable, Row, fit

GROUP_PEAKS = IntervalTable(
    GroupPeak, key=("group_id",), drifting=("target", "ready", "trouble"), settle=GroupPeak.SETTLE
)
ZONE_PEAKS = IntervalTable(ZonePeak, key=("name",), drifting=("nodes", "pending_pods"), settle=ZonePeak.SETTLE)


def record_peaks(recording: Recording, series: IntervalTable, rows: Iterable[Row]) -> None:
    """An interval keeps the highest values until it is as old as `settle`, and ends at the next change."""
    if not recording.cluster.is_live:
        return
    stored, peaks = series.open_rows(recording), []
    for row in rows:
        peak = fit(series.model, {name: row[name] for name in (*series.key, *series.drifting)})
        old = stored.get(series.key_of(peak))
        if old is not None and recording.at - old["start"] < series.settle:
            peak |= {name: max({old[name], peak[name]} - {None}, default=None) for name in series.drifting}
        peaks.append(peak)
    series.write(recording, peaks, stored=stored)
