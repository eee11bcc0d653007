-- The days that have a prediction for any of these outcomes.
SELECT DISTINCT day
FROM ({{ predictions }})
SEMI JOIN (
    FROM ({{ outcomes }})
    {% if since %}WHERE coalesce(outcome_day, 'infinity') >= {{ since | literal }}{% endif %}
) USING ({{ keys | join(', ') }})
WHERE day IS NOT NULL
