-- One row per clustering, with sums over its clusters of two or more rows. A cluster's `pair_weight` and the cross
-- product of a value add up the products of all ordered pairs of different rows.
{% for key in cluster_keys %}
SELECT {{ loop.index0 }}, count(*), sum(size), sum(pair_weight), sum(pair_weight / size), sum(pair_weight / size / size)
    {% for name in values %}, sum({{ name }}), sum({{ name }} / size){% endfor +%}
FROM (
    SELECT CAST(sum(size) AS DOUBLE) AS size, pow(sum(size), 2) - sum(pow(size, 2)) AS pair_weight
        {% for name in values %}, pow(sum({{ name }}), 2) - sum({{ name }} * {{ name }}) AS {{ name }}{% endfor +%}
    FROM (SELECT {{ key }} AS cluster_key, size{{ values | more_columns }} FROM {{ rows }} AS input_rows) AS keyed_rows
    WHERE cluster_key IS NOT NULL
    GROUP BY cluster_key HAVING count(*) > 1
) AS clusters
{% if not loop.last %}UNION ALL{% endif +%}
{% endfor %}
