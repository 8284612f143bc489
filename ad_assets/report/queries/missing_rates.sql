SELECT original_currency AS currency, count(DISTINCT date) AS days,
    sum(original_spend) AS spend, sum(original_sales) AS attributed_sales, sum(original_revenue) AS ad_revenue
FROM (
    FROM ads.spend
    WHERE chosen(account_id, $accounts)
        AND (spend IS NULL AND original_spend IS NOT NULL OR sales IS NULL AND original_sales IS NOT NULL)
    UNION ALL BY NAME
    FROM ads.revenue
    WHERE chosen(network_code, $accounts) AND revenue IS NULL AND original_revenue IS NOT NULL
)
GROUP BY original_currency
ORDER BY original_currency
