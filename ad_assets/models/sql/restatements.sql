WITH
-- A total that appears or vanishes between two answers is a change from or to null.
grid AS (
    SELECT table_name, date, account_id, step, changed_at, origin, partial, currency, metric, value
    FROM (SELECT DISTINCT table_name, date, account_id, step, changed_at, origin, partial FROM history)
    JOIN (SELECT DISTINCT table_name, date, account_id, currency, metric FROM history WHERE metric IS NOT NULL)
        USING (table_name, date, account_id)
    LEFT JOIN history USING (table_name, date, account_id, step, changed_at, origin, partial, currency, metric)
)
SELECT date, table_name, account_id, metric, currency, lag(value) OVER answers AS old_value, value AS new_value,
    changed_at, lag(origin) OVER answers AS old_origin, origin AS new_origin, lag(partial) OVER answers AS was_partial
FROM grid
WINDOW answers AS (PARTITION BY table_name, date, account_id, currency, metric ORDER BY step)
QUALIFY step > 0 AND old_value IS DISTINCT FROM new_value
