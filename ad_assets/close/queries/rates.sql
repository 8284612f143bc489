-- Clients that were closed at different times may have different rates for one day.
SELECT date, original_currency, rate, rate_date, rate_origin, sum(COLUMNS('^(original_)?(spend|revenue|sales)$'))
FROM closed
WHERE coalesce(original_spend, original_revenue, original_sales) IS NOT NULL
GROUP BY ALL
ORDER BY ALL
