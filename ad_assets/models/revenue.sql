WITH sites AS (
    SELECT date, network_code, site, sum(impressions)::BIGINT AS impressions, sum(clicks)::BIGINT AS clicks,
        sum(revenue) AS original_revenue, currency AS original_currency
    FROM adx.revenue
    GROUP BY ALL
)
SELECT sites.*, converted(original_revenue, rate) AS revenue, $currency AS currency
FROM sites LEFT JOIN ads.fx_rates AS fx ON fx.date = sites.date AND fx.base = original_currency
