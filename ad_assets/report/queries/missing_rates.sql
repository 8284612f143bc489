SELECT original_currency AS currency, count(DISTINCT date) AS days,
    sum(original_spend) AS spend, sum(original_sales) AS attributed_sales, sum(original_revenue) AS ad_revenue
FROM (FROM priced('ads.spend') UNION ALL BY NAME FROM priced('ads.revenue'))
WHERE rate IS NULL AND (original_spend <> 0 OR original_sales <> 0 OR original_revenue <> 0)
GROUP BY original_currency
ORDER BY original_currency
