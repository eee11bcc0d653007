-- Undo the settings of one use of a connection, and count what else it left behind.
SET temp_directory = '';
RESET preserve_insertion_order;
RESET streaming_buffer_size;
RESET memory_limit;  -- which also hands freed memory back to the system
SELECT count(*) FROM (
    SELECT 1 FROM duckdb_databases() WHERE NOT internal AND database_name <> 'memory'
    UNION ALL SELECT 1 FROM duckdb_tables()
    UNION ALL SELECT 1 FROM duckdb_views() WHERE NOT internal
);
