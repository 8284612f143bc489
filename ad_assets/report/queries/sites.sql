SELECT site, sum(impressions) AS impressions, whole_sum(revenue, original_revenue) AS amount, count(*) OVER () AS out_of
FROM ads.revenue
WHERE of_account(network_code, $account)
GROUP BY site
ORDER BY amount DESC NULLS FIRST, site
LIMIT 10
