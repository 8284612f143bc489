SELECT source, account_id, date, state, reason
FROM ads.coverage
WHERE list_contains($feeds::VARCHAR[], table_name)
QUALIFY row_number() OVER (
    PARTITION BY source, account_id, date ORDER BY list_position($worst_first::VARCHAR[], state), table_name
) = 1
ORDER BY source, account_id, date
