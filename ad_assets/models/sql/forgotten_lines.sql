-- One line for each forgotten account of a close. Its original amounts are in the client's currency, so that the
-- client's own total stays as it was too.
SELECT min(date) AS date, month, owners.client, source, '(forgotten)' AS account_name,
    sum(spend) AS spend, sum(revenue) AS revenue, sum(sales) AS sales, currency,
    sum(converted(original_spend, client_rate)) AS original_spend,
    sum(converted(original_revenue, client_rate)) AS original_revenue,
    sum(converted(original_sales, client_rate)) AS original_sales,
    client_currency AS original_currency, client_currency, 1.0 AS client_rate,
    true AS complete, min(closed_at) AS closed_at
FROM closed JOIN owners USING (source, account_id)
GROUP BY month, owners.client, source, account_id, currency, client_currency
ORDER BY ALL
