-- One side, predictions or outcomes, under our own column names and types.
SELECT {% for name, expression in columns.items() %}{{ expression }} AS {{ name }}, {% endfor %}
FROM {{ relation }}
WHERE ({{ where or 'true' }}
)
{#- Spreadsheets leave rows of bare separators. #}
{% if skip_empty %}AND coalesce({{ skip_empty | join(', ') }}) IS NOT NULL{% endif %}
