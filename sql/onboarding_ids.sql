-- How many predictions share their id with one on another day, and how many of the outcomes' ids have no prediction.
{% set key = keys | join(', ') %}
WITH scored AS (
    SELECT {{ key }}, count(DISTINCT day) AS days
    FROM ({{ predictions }})
    WHERE {{ keys | join(' IS NOT NULL AND ') }} IS NOT NULL
    GROUP BY ALL
), known AS (
    SELECT DISTINCT {{ key }}, true AS is_known
    FROM ({{ outcomes }})
    WHERE {{ 'outcome <> 0' if model.outcomes.is_events_only else 'outcome IS NOT NULL' }}
    {% if model.outcomes.time %}AND outcome_day BETWEEN {{ first | literal }} AND {{ as_of | literal }}{% endif %}
)
SELECT
    coalesce(sum(days), 0) AS predictions,
    coalesce(sum(days) FILTER (days > 1), 0) AS recurring,
    count(is_known) AS outcomes,
    count(is_known) FILTER (days IS NULL) AS unmatched,
FROM scored FULL JOIN known USING ({{ key }})
