-- $account is null for the table. A client's report sets it, and so follows the same rules.
WITH
feeds AS (
    SELECT date,
        bool_and(state IN ('stored', 'ended', 'unavailable')) AS all_stored,
        bool_or(rows IS NOT NULL AND table_name <> 'adx.revenue') AS has_spend,
        bool_or(rows IS NOT NULL AND table_name = 'adx.revenue') AS has_revenue,
        bool_or(rows IS NOT NULL AND table_name LIKE 'amazon.%') AS has_sales
    FROM ads.coverage
    WHERE list_contains($feeds::VARCHAR[], table_name) AND of_account(account_id, $account)
    GROUP BY date
),
-- Rows that are still in an earlier reporting currency count as not converted.
spent AS (
    SELECT days.date,
        whole_sum(if(currency = $currency, spend, NULL), original_spend) AS spend,
        whole_sum(if(currency = $currency, sales, NULL), original_sales) AS sales
    FROM days LEFT JOIN ads.spend AS campaigns ON campaigns.date = days.date AND of_account(account_id, $account)
    GROUP BY days.date
),
earned AS (
    SELECT days.date, whole_sum(if(currency = $currency, revenue, NULL), original_revenue) AS revenue
    FROM days LEFT JOIN ads.revenue AS sites ON sites.date = days.date AND of_account(network_code, $account)
    GROUP BY days.date
)
SELECT date,
    if(has_spend AND spend_made, spend, NULL) AS spend,
    if(has_revenue AND revenue_made, revenue, NULL) AS ad_revenue,
    if(has_sales AND spend_made, sales, NULL) AS attributed_sales,
    $currency AS currency,
    coalesce(up_to_date AND all_stored AND (has_spend OR has_revenue), false)
        AND spent.spend + spent.sales + earned.revenue IS NOT NULL AS complete
FROM days JOIN spent USING (date) JOIN earned USING (date) LEFT JOIN feeds USING (date)
