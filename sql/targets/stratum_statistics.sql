-- One row per stratum: the mean and the standard deviation of a standardized value there.
-- Both are rounded so that the order of the additions cannot change them.
SELECT {% for column in columns %}{{ column }} AS stratum_{{ column }}, {% endfor %}round(mean, 4) AS stratum_mean
    , round(sqrt(greatest(mean_square - mean * mean, pow({{ min_std }}, 2))), 4) AS stratum_std
FROM (
    SELECT {{ columns | columns }}, sum(weight * {{ value }}) / sum(weight) AS mean
        , sum(weight * pow({{ value }}, 2)) / sum(weight) AS mean_square
    FROM {{ rows }}
    GROUP BY {{ columns | columns }}
) AS strata
