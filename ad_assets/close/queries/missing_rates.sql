SELECT original_currency AS base, if(rate IS NULL, currency, client_currency) AS quote, list(DISTINCT date) AS days
FROM closed
WHERE (rate IS NULL OR client_rate IS NULL) AND (original_spend <> 0 OR original_revenue <> 0 OR original_sales <> 0)
GROUP BY ALL
ORDER BY ALL
