-- One row per refinement that reaches the cutoff of its range. An undefined quality rules a condition out.
SELECT * FROM (
    SELECT *, {{ objective.quality }} AS quality
    FROM (SELECT *{{ unpacked_sums | more_columns }} FROM refinement_totals) AS unpacked
    WHERE size BETWEEN {{ min_size }} AND max_size
) AS qualities
WHERE isfinite(quality) AND quality >= effective_cutoff
