{% if is_csv -%}
read_csv(
    {{ patterns | literal }},
    -- Types are never guessed: the reader would take 03/04 as March in one file and April in the next.
    all_varchar = true, header = true, quote = '"', comment = '',
    -- Nor are the rows to skip: it would take every row above a wider one for a title.
    skip = {{ skip }},
    encoding = {{ encoding | literal }},
{%- else -%}
read_parquet(
    {{ patterns | literal }},
{%- endif %}
    union_by_name = true, filename = 'calibrant_file'
)
