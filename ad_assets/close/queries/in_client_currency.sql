-- An account that has joined the client since the close may have been frozen without a rate into its currency.
WITH rated AS (
    SELECT closed.*,
        CASE $currency
            WHEN client_currency THEN {'rate': client_rate, 'day': client_rate_date, 'origin': client_rate_origin}
            WHEN currency THEN {'rate': closed.rate, 'day': closed.rate_date, 'origin': rate_origin}
            ELSE {'rate': rates.rate, 'day': rates.rate_date, 'origin': rates.origin}
        END AS own
    FROM closed LEFT JOIN rates ON rates.date = closed.date AND base = original_currency
)
SELECT * EXCLUDE (own) REPLACE (
    if(currency = $currency, spend, converted(original_spend, own.rate)) AS spend,
    if(currency = $currency, revenue, converted(original_revenue, own.rate)) AS revenue,
    if(currency = $currency, sales, converted(original_sales, own.rate)) AS sales,
    $client AS client, $currency AS currency, own.rate AS rate, own.day AS rate_date, own.origin AS rate_origin
)
FROM rated
