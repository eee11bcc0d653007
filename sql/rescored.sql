-- Among ids whose outcome changes over time, how many were predicted anew between two outcomes.
-- A sample of ids keeps it cheap: one in `every`.
{% set key = keys | join(', ') %}
WITH changing AS (
    SELECT {{ key }}, min(outcome_day) AS first, max(outcome_day) AS last
    FROM ({{ outcomes }})
    WHERE outcome IS NOT NULL AND outcome_day <= {{ as_of | literal }}
    {% if every > 1 %}AND hash({{ key }}) % {{ every }} = 0{% endif %}
    GROUP BY {{ key }}
    HAVING min(outcome) < max(outcome) AND first < last
)
SELECT count(*), count(*) FILTER (is_rescored), min(id) FILTER (is_rescored)
FROM (
    SELECT concat_ws(', ', {{ key }}) AS id, min(day) < max(day) FILTER (day > first AND day <= last) AS is_rescored
    FROM ({{ predictions }}) JOIN changing USING ({{ key }})
    GROUP BY {{ key }}
)
