-- What each file holds for each day. A changed fingerprint is how a revised row is noticed.
-- The types count too, since a BIGINT 1234 and a DECIMAL 12.34 have the same bits.

{% macro hashed(names) -%}
    {#- DuckDB's hash can miss a change in the last bytes of each eight, so text is also hashed four bytes along. #}
    {%- for name in names %}{{ name }}, {% if name in texts %}'....' || {{ name }}, {% endif %}{% endfor %}
{%- endmacro %}

SELECT
    {{ lone_file | literal if lone_file else 'file' }} AS file,
    {{ 'plausible(side.%s)' % day if day else 'NULL::DATE' }} AS day,
    {{ 'label_text(side.label)' if 'label' in columns else 'NULL::VARCHAR' }} AS label,
    {{ version or 'NULL::VARCHAR' }} AS version,
    {{ 'side.issued' if 'issued' in columns else 'NULL::DATE' }} AS issued,
    count(*) AS rows,
    (sum(hash(side.case_hash, {{ hashed(others) }}{{ types | literal }})) % {{ modulus }})::BIGINT AS fingerprint,
    (sum(side.case_hash) % {{ modulus }})::BIGINT AS cases,
    {{ 'max(outcome_day)' if 'outcome_day' in columns else 'NULL::DATE' }} AS last_outcome,
    {{ 'count(*) - count(whole_id)' if 'whole_id' in columns else 0 }} AS without_id,
    least({% for name in columns if not lone_file %}count(side.{{ name }}), {% endfor %} 1) = 0 AS has_empty_column,
FROM (SELECT *, hash({{ hashed(case) }}1) AS case_hash FROM ({{ side }})) AS side
GROUP BY ({% for name in ('file', day, 'label', 'version', 'issued') if name in columns %}side.{{ name }}{{ ', ' if not loop.last }}{% endfor %})
