-- The predictions of some days, each beside the outcomes that can apply to it.
-- An id may come out more than once; `repeats.py` decides which row stands.
-- With `only_new`, just the ids that have an outcome which `is_new`, each still beside all its outcomes.
-- A `share` under 1 samples by id and day, so that a case keeps its repeats, versions and leads.

{% macro in_reach() -%}
    {#- An outcome that lost its date stays in reach, so that its row is set aside and not read as good. #}
    coalesce(outcome_day, 'infinity') >= day
    AND coalesce(outcome_day, '-infinity') <= least({{ as_of | literal }}{% if events_only %}, day + {{ horizon }}{% endif %})
{%- endmacro %}

WITH predictions AS (
    SELECT * {% if has_leads %}EXCLUDE (issued){% endif %}
    {% if omits_zeros %}, day + {{ horizon }} <= {{ as_of | literal }} AS is_mature{% endif %}
    FROM ({{ predictions }})
    WHERE day BETWEEN {{ days[0] | literal }} AND {{ days[-1] | literal }}
    {% if has_leads %}AND coalesce(issued, day) <= {{ as_of | literal }}{% endif %}
    {% if has_gaps %}AND day IN (SELECT unnest({{ days | literal }})){% endif %}
    {% if share < 1 %}AND hash(hash({% for _ in keys %}id_{{ loop.index0 }}, {% endfor %}day)) < {{ (share * 2 ** 64) | int }}::UBIGINT{% endif %}
)

{% if outcomes is none %}
SELECT * {% if dated %}REPLACE (CASE WHEN {{ in_reach() }} THEN outcome END AS outcome){% endif %}
FROM predictions

{% else %}
, known AS NOT MATERIALIZED (
    FROM ({{ outcomes }})
    WHERE {{ 'outcome <> 0' if events_only and dated else 'outcome IS NOT NULL' }}
    {% if dated %}AND coalesce(outcome_day, {{ as_of | literal }}) BETWEEN {{ days[0] | literal }} AND {{ as_of | literal }}{% endif %}
)
{% if only_new %}
, named AS MATERIALIZED (SELECT {{ keys | join(', ') }} FROM known WHERE is_new)
{% endif %}
, outcomes AS (
    {% if narrowed %}
    -- Ids recur so often that the plain join explodes: keep two rows an id, enough to show a disagreement.
    SELECT * EXCLUDE (outcome), unnest(list_distinct([min(outcome), max(outcome)])) AS outcome
    FROM (
        FROM known
        {% if dated %}
        QUALIFY rank() OVER (PARTITION BY {{ keys | join(', ') }} ORDER BY outcome_time DESC NULLS FIRST) = 1
        {% endif %}
    )
    GROUP BY {{ keys | join(', ') }}{% if dated %}, outcome_day, outcome_time{% endif %}
    {% else %}
    FROM known {% if only_new %}SEMI JOIN named USING ({{ keys | join(', ') }}){% endif %}
    {% endif %}
)
SELECT * EXCLUDE ({% for key in keys %}predictions.{{ key }}, outcomes.{{ key }}, {% endfor %})
{% if ids_like_keys %}REPLACE ({% for id, key in ids_like_keys.items() %}predictions.{{ key }} AS {{ id }}, {% endfor %}){% endif %}
FROM {% if only_new %}(FROM predictions SEMI JOIN named USING ({{ keys | join(', ') }})) AS {% endif %}predictions
LEFT JOIN outcomes ON
    {% for key in keys %}{{ 'AND' if not loop.first }} predictions.{{ key }} = outcomes.{{ key }} {% endfor %}
    {% if dated %}AND {{ in_reach() }}{% endif %}
{% endif %}
