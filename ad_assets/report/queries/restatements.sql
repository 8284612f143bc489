-- All that has changed in a day's total since it was first whole. A day that was still under way is no restatement.
WITH
net AS (
    SELECT date, table_name, account_id, metric, currency, max(changed_at) AS changed_at,
        sum(coalesce(new_value, 0) - coalesce(old_value, 0)) AS change, sum(new_value - old_value) AS between_figures
    FROM ads.restatements
    WHERE NOT was_partial
    GROUP BY ALL
),
-- `metrics` says which of the sources' totals feed which measure.
causes AS (
    SELECT date, measure, list_sort(list(DISTINCT coalesce(account, nullif(net.account_id, ''), label))) AS accounts
    FROM net JOIN metrics USING (table_name, metric)
    LEFT JOIN names ON (names.source, names.account_id) = (metrics.source, net.account_id)
    WHERE change <> 0
    GROUP BY date, measure
),
-- An account that was added later has no restatement of its own, but raises the day's totals.
newcomers AS (
    SELECT date, measure, list_sort(list(DISTINCT coalesce(account, account_id) || ', which was added')) AS added
    FROM (
        FROM ads.coverage
        QUALIFY rows > 0 AND first_stored_at > min(first_stored_at) OVER (PARTITION BY table_name, date) + INTERVAL 12 HOUR
    ) AS later
    JOIN metrics USING (table_name, source) LEFT JOIN names USING (source, account_id)
    GROUP BY date, measure
),
-- A source's total may hold money that is not counted, so the amounts come from the history of ads.daily.
-- A figure that came or went with a currency is no change.
changes AS (
    SELECT date, metric AS measure, changed_at, between_figures AS change
    FROM net
    WHERE table_name = 'ads.daily' AND currency = $currency AND between_figures <> 0
)
SELECT changes.*, coalesce(nullif(list_concat(added, accounts), []), ['Exchange rates or settings']) AS accounts
FROM changes LEFT JOIN causes USING (date, measure) LEFT JOIN newcomers USING (date, measure)
WHERE measure IN (SELECT measure FROM metrics)
ORDER BY abs(change) DESC, date, measure
