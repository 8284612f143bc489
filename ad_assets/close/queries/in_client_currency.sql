SELECT * REPLACE (
    converted(original_spend, client_rate) AS spend,
    converted(original_revenue, client_rate) AS revenue,
    converted(original_sales, client_rate) AS sales,
    client_currency AS currency, client_rate AS rate, client_rate_date AS rate_date, client_rate_origin AS rate_origin
)
FROM closed
WHERE client = $client
