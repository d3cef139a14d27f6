-- The input rows with `row_id`, which counts through each replicate from 1 in an order that `sort_keys` decide.
{% if bucket_count == 1 %}
SELECT *, row_number() OVER (PARTITION BY replicate_id ORDER BY {{ sort_keys | columns }}) AS row_id FROM {{ rows }}
{% else %}
-- Each bucket is sorted on its own, and starts after the preceding buckets.
{% set bucket %}abs(hash({{ bucket_keys | columns }}) % {{ bucket_count }}){% endset %}
SELECT *, preceding_count + row_number() OVER (PARTITION BY replicate_id, bucket ORDER BY {{ sort_keys | columns }}) AS row_id
FROM (SELECT *, {{ bucket }} AS bucket FROM {{ rows }}) AS bucketed_rows
JOIN (
    SELECT replicate_id, bucket, sum(row_count) OVER (PARTITION BY replicate_id ORDER BY bucket) - row_count AS preceding_count
    FROM (SELECT replicate_id, {{ bucket }} AS bucket, count(*) AS row_count FROM {{ rows }} GROUP BY 1, 2) AS buckets
) AS offsets USING (replicate_id, bucket)
{% endif %}
