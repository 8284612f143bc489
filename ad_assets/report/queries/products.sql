SELECT asin AS name, NULL AS detail, sum(orders) AS orders, total(original_sales, rate) AS sales,
    total(original_spend, rate) AS amount, originals(original_spend, original_currency) AS originals,
    100 * ratio(amount, total(original_sales, rate)) AS acos
FROM priced('ads.products')
WHERE asin IS NOT NULL
GROUP BY asin
