-- The exchange rate's part is what the closed original amounts have gained at the latest rates.
-- The rest of a day's change has one cause, so the parts add up to the whole.
WITH
amounts AS (
    SELECT * EXCLUDE (spend, revenue, sales), unnest(['spend', 'revenue', 'sales']) AS measure,
        unnest([spend, revenue, sales]) AS amount, unnest([original_spend, original_revenue, original_sales]) AS original
    FROM (SELECT *, true AS frozen FROM closed UNION ALL BY NAME SELECT *, false AS frozen FROM latest)
),
latest_rates AS (SELECT DISTINCT date, source, account_id, original_currency, rate AS latest_rate FROM latest),
on_both_sides AS (
    SELECT source, account_id, true AS known FROM closed INTERSECT SELECT source, account_id, true FROM latest
),
closed_days AS (SELECT date, source, account_id, bool_and(complete) AS was_complete FROM closed GROUP BY ALL),
moves AS (
    SELECT *,
        CASE WHEN known IS NULL THEN 'new_account' WHEN was_complete THEN 'restatement' ELSE 'late_day' END AS cause,
        coalesce(if(frozen, converted(original, latest_rate) - amount, 0), 0) AS revalued,
        if(frozen, -amount, amount) - revalued AS moved
    FROM amounts
    LEFT JOIN latest_rates USING (date, source, account_id, original_currency)
    LEFT JOIN on_both_sides USING (source, account_id)
    LEFT JOIN closed_days USING (date, source, account_id)
    WHERE original IS NOT NULL
)
SELECT measure, arg_min(client, frozen) AS client, source, account_id, arg_min(account_name, frozen) AS account_name,
    network, campaign_id, arg_max(campaign_name, (NOT frozen, date)) AS campaign_name, site,
    sum(if(frozen, amount, 0)) AS closed,
    sum(if(cause = 'restatement', moved, 0)) AS restatement,
    sum(revalued) AS exchange_rate,
    sum(if(cause = 'late_day', moved, 0)) AS late_day,
    sum(if(cause = 'new_account', moved, 0)) AS new_account
FROM moves
GROUP BY measure, source, account_id, network, campaign_id, if(campaign_id IS NULL, moves.campaign_name, NULL), site
ORDER BY ALL
