-- Distinct values among the first rows: enough to refuse an id given as a segment before any long read.
SELECT {% for name in names %}count(DISTINCT {{ name }}), {% endfor %}
FROM (FROM ({{ side }}) LIMIT 20000)
