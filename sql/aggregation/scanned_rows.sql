-- One row per scan group and table row that matches the group's filter, with the row's segment.
-- Each group is a scan of its own, whose filter is inlined.
{% for scan in scans %}
SELECT {{ columns | columns }}, {{ scan.render_segment_id() }} AS segment_id
FROM {{ encoded }} WHERE {{ scan.render_filter() }}
{% if not loop.last %}UNION ALL{% endif +%}
{% endfor %}
