-- How ids recur on each side of a join, and how many of the outcomes' ids have a prediction.
{% set key = keys | join(', ') %}
WITH scored AS (
    SELECT {{ key }}, count(*) AS days, count(*) FILTER (is_rescored) AS rescored
    FROM (
        SELECT {{ key }}, min(prediction) < max(prediction) AS is_rescored
        FROM ({{ predictions }})
        WHERE day IS NOT NULL AND ({{ keys | join(' IS NOT NULL AND ') }} IS NOT NULL)
        GROUP BY {{ key }}, day
    )
    GROUP BY ALL
), known AS (
    SELECT {{ key }}, {{ 'min(outcome_day) < max(outcome_day)' if dated else 'false' }} AS is_revised
    FROM ({{ outcomes }})
    WHERE {{ 'outcome <> 0' if events_only else 'outcome IS NOT NULL' }}
    {% if dated %}AND outcome_day BETWEEN {{ first | literal }} AND {{ as_of | literal }}{% endif %}
    GROUP BY {{ key }}
)
SELECT
    coalesce(sum(days), 0) AS predictions,
    coalesce(sum(days) FILTER (days > 1), 0) AS recurring,
    coalesce(sum(days) FILTER (days > 1 AND is_revised), 0) AS overwritten,
    coalesce(sum(rescored), 0) AS rescored,
    count(is_revised) AS outcomes,
    count(is_revised) FILTER (days IS NULL) AS unmatched,
FROM scored FULL JOIN known USING ({{ key }})
