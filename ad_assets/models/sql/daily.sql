-- It converts for itself, so that a client can have its own accounts in its own currency by the same rules.
WITH
originals AS (
    SELECT date, source, account_id, client, original_currency, original_spend, original_sales, original_left_out,
        original_unmatched
    FROM ads.spend
    UNION ALL BY NAME
    SELECT date, source, account_id, client, original_currency, original_revenue FROM ads.revenue
),
chosen AS (
    SELECT * REPLACE (if($by_client, client, NULL) AS client) FROM originals WHERE is_among(source, account_id, $accounts)
),
totals AS (
    SELECT days.*,
        whole_sum(converted(original_spend, rate), original_spend) AS spend,
        whole_sum(converted(original_sales, rate), original_sales) AS sales,
        whole_sum(converted(original_revenue, rate), original_revenue) AS revenue,
        whole_sum(converted(original_left_out, rate), original_left_out) AS left_out,
        sum(converted(original_unmatched, rate)) AS excess,
        list_sort(list(DISTINCT coalesce(original_currency, 'an unnamed currency')) FILTER (
            rate IS NULL AND (original_spend <> 0 OR original_sales <> 0 OR original_revenue <> 0)
        )) AS unconverted
    FROM days
    LEFT JOIN chosen ON chosen.date = days.date AND chosen.client IS NOT DISTINCT FROM days.client
    LEFT JOIN rates ON rates.date = days.date AND base = original_currency AND quote = currency
    GROUP BY ALL
)
SELECT date, client, currency,
    if(has_spend, spend, NULL) AS spend,
    if(has_revenue, revenue, NULL) AS ad_revenue,
    if(has_sales, sales, NULL) AS attributed_sales,
    if(has_spend, left_out, NULL) AS left_out,
    -- Two sources are compared only once both have the whole day.
    if(waits IS NULL, excess, NULL) AS unmatched,
    nullif(concat_ws(
        '; ', waits, 'a rate from ' || array_to_string(unconverted, ', ') || ' to ' || currency,
        if(unmatched IS NULL, NULL, 'a setting that says which of two sources is right about the same cost')
    ), '') AS waiting_for,
    waiting_for IS NULL AS complete,
    is_spend_whole AND totals.spend IS NOT NULL AS finished
FROM totals
