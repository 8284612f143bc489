-- A row without an account speaks for all of its source's.
SELECT source, account_id, date, state, reason, rows IS NOT NULL AS has_answer
FROM ads.coverage
SEMI JOIN wanted ON wanted.source IS NULL OR (wanted.source = coverage.source AND coverage.account_id IN (wanted.account_id, ''))
WHERE list_contains($feeds::VARCHAR[], table_name)
ORDER BY source, account_id, date
