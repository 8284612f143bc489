-- One line for each forgotten account of a close. Its original amounts are in the client's currency, so that the
-- client's own total stays as it was too. An account that has changed clients since has no rate for the new one.
WITH own AS (
    SELECT closed.* REPLACE (
        owners.client AS client,
        if(closed.client = owners.client, client_currency, currency) AS client_currency,
        if(closed.client = owners.client, client_rate, rate) AS client_rate
    )
    FROM closed JOIN owners USING (source, account_id)
)
-- The month's first days may lie before start_date, where ads.closes has no days.
SELECT coalesce(min(date) FILTER (coalesce(spend, revenue, sales) IS NOT NULL), max(date)) AS date,
    month, client, source, '(forgotten)' AS account_name,
    sum(spend) AS spend, sum(revenue) AS revenue, sum(sales) AS sales, currency,
    sum(converted(original_spend, client_rate)) AS original_spend,
    sum(converted(original_revenue, client_rate)) AS original_revenue,
    sum(converted(original_sales, client_rate)) AS original_sales,
    client_currency AS original_currency, client_currency, 1.0 AS client_rate,
    true AS complete, min(closed_at) AS closed_at
FROM own
GROUP BY month, client, source, account_id, currency, client_currency
ORDER BY ALL
