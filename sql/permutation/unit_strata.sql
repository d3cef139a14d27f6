-- The same rows with `stratum`, within which units are exchanged. A row without a key is a unit of its own.
SELECT *, CASE WHEN unit_key IS NULL THEN 1 ELSE {% if is_ordered %}0{% else %}count(*) OVER (PARTITION BY unit_key){% endif %} END AS stratum
FROM unit_weight_rows
