-- For some days: how many predictions repeat the id, the version and the lead of another.
{% set ids = keys | join(', ') | replace('key_', 'id_') %}
SELECT day, sum(rows - 1)::BIGINT AS repeats
FROM (
    SELECT COLUMNS('^(day|id_\d+|version|lead|target)$'), count(*) AS rows
    FROM ({{ predictions }})
    WHERE day BETWEEN {{ days | min | literal }} AND {{ days | max | literal }}
    AND day IN (SELECT unnest({{ days | literal }}))
    AND {{ ids | replace(',', ' IS NOT NULL AND') }} IS NOT NULL
    {% if has_leads %}AND coalesce(issued, day) <= {{ as_of | literal }}{% endif %}
    GROUP BY ALL
)
GROUP BY day
