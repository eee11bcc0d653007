-- A row for each prediction in each file, from a row for each of its outputs.
-- An output that it lacks is null, and one that it has with differing values is NaN.
SELECT * EXCLUDE (calibrant_copy) FROM (SELECT
    {% for name in keys %}{{ name }}, {% endfor %}
    {% for name in others %}min({{ name }}) AS {{ name }}, {% endfor %}
    {% for name in outputs %}
    {% set value = 'CASE WHEN calibrant_place = %d THEN calibrant_value END' % loop.index %}
    CASE WHEN min({{ value }}) < max({{ value }}) THEN 'NaN'::FLOAT ELSE min({{ value }}) END AS {{ name | identifier }},
    {% endfor %}
    -- Rows that have lost their id or date run together, but must count as the many predictions that they are.
    unnest(range(CASE WHEN {% for name in naming %}is_blank({{ name }}::VARCHAR) OR {% endfor %}false
        THEN ceil(count(*) / {{ outputs | length }})::BIGINT ELSE 1 END)) AS calibrant_copy,
FROM ({{ rows }})
WHERE calibrant_place > 0
GROUP BY {{ keys | join(', ') }})
