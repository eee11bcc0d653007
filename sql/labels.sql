-- Rows per label. Grouping comes first, so that only the few distinct values are turned into text.
SELECT label_text(label) AS text, sum(rows)
FROM (SELECT label, count(*) AS rows FROM ({{ side }}) GROUP BY label)
WHERE text IS NOT NULL
GROUP BY text
