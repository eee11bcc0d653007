-- How many predictions share their id with one on another day, and how many of the outcomes' ids have no prediction.
-- The first takes far longer, and is counted only where it matters: where the outcomes have no dates.
{% set key = keys | join(', ') %}
WITH scored AS NOT MATERIALIZED (
    SELECT {{ key }}, day FROM ({{ predictions }})
    WHERE {{ keys | join(' IS NOT NULL AND ') }} IS NOT NULL
), known AS MATERIALIZED (
    SELECT DISTINCT {{ key }}
    FROM ({{ outcomes }})
    WHERE {{ 'outcome <> 0' if model.outcomes.is_events_only else 'outcome IS NOT NULL' }}
    {% if model.outcomes.time %}AND outcome_day BETWEEN {{ first | literal }} AND {{ as_of | literal }}{% endif %}
), ids AS (
    SELECT count(DISTINCT day) AS days FROM scored WHERE {{ not model.outcomes.time }} GROUP BY {{ key }}
)
SELECT
    coalesce(sum(days), 0) AS predictions,
    coalesce(sum(days) FILTER (days > 1), 0) AS recurring,
    (SELECT count(*) FROM known) AS outcomes,
    (SELECT count(*) FROM known ANTI JOIN scored USING ({{ key }})) AS unmatched,
FROM ids
