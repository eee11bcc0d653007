-- For some days: how many ids were scored under more than one `version`, and two of those versions.
{% set ids = keys | join(', ') | replace('key_', 'id_') %}
SELECT day, count(*) AS cases, min(first) AS first, max(last) AS last
FROM (
    SELECT COLUMNS('^(day|id_\d+|lead|target)$'), min(version) AS first, max(version) AS last
    FROM ({{ predictions }})
    WHERE day IN (SELECT unnest({{ days | literal }}))
    AND {{ ids | replace(',', ' IS NOT NULL AND') }} IS NOT NULL
    GROUP BY ALL
)
WHERE first < last
GROUP BY day
