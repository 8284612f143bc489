-- From the first figure for the whole day to the latest. A day that was merely still under way is no restatement.
WITH net AS (
    SELECT date, table_name, account_id, metric, currency, max(changed_at) AS changed_at,
        coalesce(arg_min_null(old_value, changed_at), 0) AS was, coalesce(arg_max_null(new_value, changed_at), 0) AS latest
    FROM ads.restatements
    WHERE list_contains($feeds::VARCHAR[], table_name) AND chosen(account_id, $accounts) AND NOT was_partial
    GROUP BY ALL
)
SELECT net.*, latest - was AS change
FROM net LEFT JOIN ads.fx_rates AS fx ON fx.date = net.date AND fx.base = currency
WHERE latest <> was
ORDER BY abs(converted(latest - was, rate)) DESC NULLS LAST, net.date, table_name, account_id, metric
LIMIT 8
