-- Some spend has no product, such as that of Sponsored Brands. Each row tells how much, and what share that is.
SELECT *, sum(amount) FILTER (name IS NULL) OVER () AS unlisted,
    if(count(amount) OVER () = count(*) OVER (), 100 * ratio(unlisted, sum(amount) OVER ()), NULL) AS unlisted_share
FROM (
    SELECT asin AS name, NULL AS detail, sum(orders) AS orders, total(original_sales, rate) AS sales,
        total(original_spend, rate) AS amount, originals(original_spend, original_currency) AS originals,
        100 * ratio(amount, total(original_sales, rate)) AS acos
    FROM priced('ads.products')
    GROUP BY asin
)
QUALIFY name IS NOT NULL
