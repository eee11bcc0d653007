-- How many ids have an outcome, how many of those change it over time, and how many were predicted anew meanwhile.
-- A sample of ids keeps it cheap: one in `every`.
{% set key = keys | join(', ') %}
WITH judged AS (
    SELECT {{ key }}, min(outcome_day) AS first, max(outcome_day) AS last, min(outcome) < max(outcome) AS differs
    FROM ({{ outcomes }})
    WHERE outcome IS NOT NULL AND outcome_day <= {{ as_of | literal }}
    {% if every > 1 %}AND hash({{ key }}) % {{ every }} = 0{% endif %}
    GROUP BY {{ key }}
)
SELECT (SELECT count(*) FROM judged), count(*), count(*) FILTER (is_rescored), min(id) FILTER (is_rescored)
FROM (
    SELECT concat_ws(', ', {{ key }}) AS id, min(day) < max(day) FILTER (day > first AND day <= last) AS is_rescored
    FROM ({{ predictions }}) JOIN (FROM judged WHERE differs AND first < last) USING ({{ key }})
    GROUP BY {{ key }}
)
