-- One side, predictions or outcomes, under our own column names and types.
SELECT {% for name, expression in columns.items() %}{{ expression }} AS {{ name }}, {% endfor %}
FROM {{ relation }}
WHERE ({{ where or 'true' }}
)
{% if text_columns %}
-- Spreadsheets leave rows of bare separators, and files that were strung together repeat their header.
{% set first = text_columns | first %}
AND CASE
    -- The first two tests spare most rows the rest.
    WHEN starts_plainly({{ first }}) AND NOT prefix({{ first }}, {{ text_columns[first] | literal }}) THEN true
    WHEN stripped({{ first }}) <> {{ text_columns[first] | literal }} THEN true
    ELSE coalesce({% for raw in text_columns %}stripped({{ raw }}), {% endfor %}NULL) IS NOT NULL
    AND ({% for raw, name in text_columns.items() %}stripped({{ raw }}) IS DISTINCT FROM {{ name | literal }} OR {% endfor %}false)
END
{% endif %}
