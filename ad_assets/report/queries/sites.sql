SELECT site AS name, NULL AS detail, sum(impressions) AS impressions,
    whole_sum(revenue, original_revenue) AS amount, originals(original_revenue, original_currency) AS originals
FROM ads.revenue
WHERE chosen(network_code, $accounts)
GROUP BY site
