-- Each segment's distinct values in one pass: the two hashes that can stand for a value in the rows, and its text.
SELECT
    CASE {% for name in texts %}WHEN grouping({{ name }}) = 0 THEN '{{ name }}' {% endfor %}END AS segment,
    CASE {% for name in texts %}WHEN grouping({{ name }}) = 0 THEN hash({{ name }}) {% endfor %}END AS hash,
    CASE {% for name in texts %}WHEN grouping({{ name }}) = 0 THEN digest({{ name }}) {% endfor %}END AS digest,
    coalesce({{ texts.values() | join(', ') }}) AS value,
FROM ({{ side }})
WHERE day BETWEEN {{ days[0] | literal }} AND {{ days[-1] | literal }}
GROUP BY GROUPING SETS ({{ texts | join(', ') }})
