"""Removes total and subtotal rows. A row is removed only if it is the sum of other rows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sqlsd.backends.base import Backend, Relation
from sqlsd.language.quoting import quote_string
from sqlsd.sources.readers.header_detection import HeaderInfo
from sqlsd.sources.readers.staging import render_fields

TOTAL_LABEL = r"(?i)\b((sub|grand)?tota(ls?|al|le|ux)|sum|\w*summe|(ins)?gesamt\w*|\w*ergebnis)\b"
# These are also common categories, so they count only in the first and the last row.
_GRAND_TOTAL_LABEL = re.compile(r"(?i)all|overall")
MAX_RAGGED_TOTALS = 200
_RELATIVE_TOLERANCE = 0.001
_MAX_NESTING_DEPTH = 4
_MAX_LABEL_COLUMNS = 3
# In longer tables, only the first and the last row can be a total without a label.
_MAX_ROWS_FOR_UNLABELED_SUBTOTALS = 100_000
_LABEL_SAMPLE_ROWS = 20_000
_PROBE_CANDIDATE_COUNT = 40


def _render_amounts(field: str) -> str:
    """Return the field as a number for each decimal separator, which is not known yet. Other text is 0."""
    texts = (f"replace({field}, ',', '')", f"replace(replace({field}, '.', ''), ',', '.')")
    return ", ".join(
        f"""coalesce(TRY_CAST({text} AS DOUBLE),
            TRY_CAST(regexp_replace(translate({text}, '(−', '--'), '[^-0-9.]', '', 'g') AS DOUBLE), 0)"""
        for text in texts
    )


def _match_sums(amounts: np.ndarray, candidates: Mapping[int, Sequence[float]]) -> dict[int, int]:
    """Find the candidates that equal the sum of the rows above them, back to an earlier total or the top.

    `candidates` maps an index of `amounts` to the values to try. Returns each match's count of nonzero terms.
    """
    terms = np.column_stack([amounts, amounts != 0])
    preceding = terms.cumsum(axis=0) - terms
    # The running sum and term count at which the current group of each nesting level starts.
    starts = np.zeros((_MAX_NESTING_DEPTH + 1, 2))
    removed, after_previous = np.zeros(2), np.zeros(2)
    term_counts = {}
    for index in sorted(candidates):
        running = preceding[index] - removed
        # The last attempt starts after the previous candidate, in case that one is a wrong total.
        for level, start in [*enumerate(starts), (0, after_previous)]:
            total, term_count = running - start
            if any(abs(total - value) < _RELATIVE_TOLERANCE * abs(value) for value in candidates[index]):
                term_counts[index] = int(term_count)
                starts[: min(level + 1, _MAX_NESTING_DEPTH)] = running
                removed += terms[index]
                break
        after_previous = preceding[index] + terms[index] - removed
    return term_counts


def _match_both_directions(amounts: np.ndarray, candidates: Mapping[int, Sequence[float]]) -> dict[int, int]:
    """Match totals that follow their rows, and then those that precede them."""
    term_counts, last = _match_sums(amounts, candidates), len(amounts) - 1
    remaining = amounts.copy()
    remaining[list(term_counts)] = 0
    mirrored = {last - index: values for index, values in candidates.items() if index not in term_counts}
    leading = _match_sums(remaining[::-1], mirrored)
    return term_counts | {last - index: count for index, count in leading.items()}


@dataclass(frozen=True)
class _TotalFinder:
    backend: Backend
    relation: Relation
    value_indexes: Sequence[int]
    ragged_rows: Mapping[int, Sequence[str]]
    edge_ids: set[int]

    def find_totals(self, row_ids: Sequence[int], is_labeled: bool) -> list[int]:
        """Return the totals among the sorted candidates `row_ids`."""
        if len(row_ids) > _PROBE_CANDIDATE_COUNT:
            # A category named "Total" is ruled out without converting the whole table.
            condition = f"rowid < {row_ids[_PROBE_CANDIDATE_COUNT]}"
            if not self._match_columns(row_ids[:_PROBE_CANDIDATE_COUNT], is_labeled, condition):
                return []
        return self._match_columns(row_ids, is_labeled, "true") if row_ids else []

    def _match_columns(self, row_ids: Sequence[int], is_labeled: bool, condition: str) -> list[int]:
        # The fields of a ragged row may be shifted, so each of them is tried in every column.
        select_amounts = f"SELECT {_render_amounts('field')} FROM"
        ragged = {
            row_id: self.backend.fetch_columns(
                f"{select_amounts} unnest([{', '.join(map(quote_string, fields))}]) t(field)"
            )
            for row_id, fields in self.ragged_rows.items()
            if row_id in row_ids
        }
        best_ids: list[int] = []
        for column_index in self.value_indexes:
            select = f"SELECT rowid, {_render_amounts(f'c{column_index}')} FROM {self.relation}"
            all_ids, *amount_columns = self.backend.fetch_columns(f"{select} WHERE {condition} ORDER BY rowid")
            for separator_index, raw_amounts in enumerate(amount_columns):
                amounts = np.nan_to_num(raw_amounts, posinf=0, neginf=0)
                candidates = {
                    index: list(ragged[row_id][separator_index]) if row_id in ragged else [amounts[index]]
                    for row_id, index in zip(row_ids, np.searchsorted(all_ids, row_ids).tolist(), strict=True)
                }
                matches = _match_both_directions(amounts, candidates)
                term_counts = {int(all_ids[index]): count for index, count in matches.items()}
                if len(term_counts) > len(best_ids) and self._is_evidence(term_counts, len(row_ids), is_labeled):
                    best_ids = list(term_counts)
            if len(best_ids) == len(row_ids):
                break
        return best_ids

    def _is_evidence(self, term_counts: Mapping[int, int], candidate_count: int, is_labeled: bool) -> bool:
        """Whether the matches are more than coincidence, which is frequent among small integers."""
        min_term_count = 2 if is_labeled else 3
        sum_ids = [row_id for row_id, count in term_counts.items() if count >= min_term_count]
        if len(sum_ids) == 1 and sum_ids[0] not in self.edge_ids:
            return is_labeled and candidate_count == 1 and term_counts[sum_ids[0]] > min_term_count
        min_match_share = 0.6 if is_labeled else 1
        return 3 * len(sum_ids) >= candidate_count and len(term_counts) >= min_match_share * candidate_count


def drop_totals(
    backend: Backend, relation: Relation, header: HeaderInfo, ragged_rows: Mapping[int, Sequence[str]]
) -> tuple[set[int], list[str]]:
    """Delete the totals, and return their row ids and notes, which quote no field.

    `ragged_rows` has the fields of the rows, by row id, whose field count differs from the header's.
    """
    ((row_count, first_id, last_id),) = backend.fetch(f"SELECT count(*), min(rowid), max(rowid) FROM {relation}")
    if not row_count or not header.value_indexes:
        return set(), []
    first_index = min([*header.text_indexes, *header.value_indexes])
    label_indexes = dict.fromkeys([first_index, *header.text_indexes[:_MAX_LABEL_COLUMNS]])
    label = f"concat_ws(' ', {render_fields(label_indexes)})"
    finder = _TotalFinder(backend, relation, header.value_indexes, ragged_rows, {first_id, last_id})
    dropped_ids: set[int] = set()

    def fetch_row_ids(condition: str) -> list[int]:
        return backend.fetch_columns(f"SELECT rowid FROM {relation} WHERE {condition} ORDER BY rowid")[0].tolist()

    def drop_matches(row_ids: Sequence[int], is_labeled: bool) -> None:
        if total_ids := finder.find_totals(sorted(set(row_ids) - dropped_ids), is_labeled):
            backend.fetch(f"DELETE FROM {relation} WHERE rowid IN (SELECT unnest({total_ids}))")
            dropped_ids.update(total_ids)

    has_label = f"regexp_matches({label}, {quote_string(TOTAL_LABEL)})"
    # Totals appear in the first rows or in the last, so most long tables need no full search.
    is_sampled = f"rowid < {_LABEL_SAMPLE_ROWS} OR rowid > {last_id - _LABEL_SAMPLE_ROWS}"
    labeled_ids = fetch_row_ids(f"CASE WHEN {is_sampled} THEN {has_label} END") and fetch_row_ids(has_label)
    drop_matches(labeled_ids, is_labeled=True)
    if row_count <= _MAX_ROWS_FOR_UNLABELED_SUBTOTALS:
        drop_matches(fetch_row_ids(f"trim({label}) = ''"), is_labeled=False)
    # A grand total is tested alone too, since the other candidates may be data.
    for row_id in finder.edge_ids - dropped_ids:
        (fields,) = backend.fetch(f"SELECT * FROM {relation} WHERE rowid = {row_id}")
        labels = [(fields[index] or "").strip() for index in label_indexes]
        if row_id in labeled_ids or not all(labels) or any(map(_GRAND_TOTAL_LABEL.fullmatch, labels)):
            drop_matches([row_id], is_labeled=row_id in labeled_ids)
    notes = []
    if dropped_ids:
        notes.append(
            f"{len(dropped_ids):,} of the rows of {header.location} "
            f"{'are' if len(dropped_ids) > 1 else 'is'} taken as totals of other rows, and skipped."
        )
    kept_ids = set(labeled_ids) - dropped_ids
    if kept_ids and (dropped_ids or kept_ids <= finder.edge_ids):
        notes.append(
            f"In {len(kept_ids):,} of its rows, {header.location} has the label of a total but no sum of other "
            "rows. Such rows are kept; `where` can remove them."
        )
    return dropped_ids, notes
