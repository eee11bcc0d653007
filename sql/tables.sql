-- A database's tables and views: the name as a config gives it, and as a query must.
SELECT
    lower(CASE WHEN table_schema = 'main' THEN table_name ELSE table_schema || '.' || table_name END),
    printf('"%s"."%s"', replace(table_schema, '"', '""'), replace(table_name, '"', '""')),
FROM information_schema.tables
WHERE table_catalog = {{ catalog | literal }}
