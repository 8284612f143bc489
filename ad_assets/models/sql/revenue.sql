WITH sites AS (
    SELECT date, source, account_id, site, sum(impressions)::BIGINT AS impressions, sum(clicks)::BIGINT AS clicks,
        sum(revenue) AS original_revenue, currency AS original_currency
    FROM revenue_feed
    GROUP BY ALL
)
SELECT sites.*, account_id AS network_code, account_name, client,
    converted(original_revenue, rate) AS revenue, $currency AS currency
FROM sites
LEFT JOIN accounts USING (source, account_id)
LEFT JOIN rates ON rates.date = sites.date AND base = original_currency
