-- What each file holds for each day. A changed fingerprint is how a revised row is noticed.
SELECT
    file,
    plausible(day) AS day,
    {{ 'label_text(label)' if 'label' in columns else 'NULL::VARCHAR' }} AS label,
    rows,
    (fingerprint % {{ modulus }})::BIGINT AS fingerprint,
    last_outcome,
    without_id,
    has_empty_column,
FROM (
    SELECT
        file,
        {{ day }} AS day,
        {% if 'label' in columns %}label,{% endif %}
        count(*) AS rows,
        sum(hash({{ columns | reject('in', ['day', 'outcome_day']) | join(', ') }})) AS fingerprint,
        max({{ 'outcome_day' if 'outcome_day' in columns else 'NULL::DATE' }}) AS last_outcome,
        {{ 'count_if(without_id)' if 'without_id' in columns else 0 }} AS without_id,
        least({% for name in columns if is_one_of_many %}count({{ name }}), {% endfor %} 1) = 0 AS has_empty_column,
    FROM ({{ side }})
    GROUP BY ALL
)
