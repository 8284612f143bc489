-- The part of ads.spend that has sales, in the accounts' own currencies.
SELECT date, source, account_id, original_currency AS currency, rate,
    sum(original_spend) AS spend, sum(original_sales) AS sales, coalesce(sum(orders), 0) AS orders
FROM priced('ads.spend')
WHERE original_sales IS NOT NULL
GROUP BY ALL
