-- One row: for each other column, the share of the repeated keys of column `index` that lie in one of its blocks.
-- Only every `step`th block of that column is read.
SELECT {% for other in others %}avg(is_constant_{{ other }}){{ "" if loop.last else ", " }}{% endfor +%}
FROM (
    SELECT v{{ index }}{% for other in others %}, CAST(min(b{{ other }}) = max(b{{ other }}) AS INTEGER) AS is_constant_{{ other }}{% endfor +%}
    FROM {{ encoded }} WHERE b{{ index }} % {{ step }} = 0 GROUP BY v{{ index }} HAVING count(*) > 1
) AS repeated_keys
