-- An Amazon profile has up to three tables. The day shows the worst state of those that it has.
SELECT split_part(table_name, '.', 1) AS source, account_id, date,
    arg_max(state, CASE state WHEN 'unavailable' THEN 0 WHEN 'stored' THEN 1 WHEN 'partial' THEN 2 WHEN 'pending' THEN 3 ELSE 4 END) AS state,
    count(rows) > 0 AS has_answer
FROM ads.coverage
WHERE list_contains($feeds::VARCHAR[], table_name) AND chosen(account_id, $accounts)
GROUP BY source, account_id, date
ORDER BY source, account_id, date
