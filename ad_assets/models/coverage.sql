-- The planner decides the states, so that this table and `ad-assets status` cannot disagree.
SELECT date, table_name, account_id, state, rows, fetched_at, first_stored_at, settled
FROM cells
