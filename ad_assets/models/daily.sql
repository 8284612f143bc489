WITH
feeds AS (
    SELECT date,
        -- A profile may lack an ad product. But with no delivery at all, AppsFlyer's cost is unknown.
        bool_and(state = 'stored' OR (state = 'unavailable' AND table_name LIKE 'amazon.%')) AS all_stored,
        bool_or(rows IS NOT NULL AND table_name <> 'adx.revenue') AS has_spend,
        bool_or(rows IS NOT NULL AND table_name = 'adx.revenue') AS has_revenue,
        bool_or(rows IS NOT NULL AND table_name LIKE 'amazon.%') AS has_sales
    FROM ads.coverage
    WHERE list_contains($feeds::VARCHAR[], table_name)
    GROUP BY date
),
spent AS (
    SELECT date, whole_sum(spend, original_spend) AS spend, whole_sum(sales, original_sales) AS sales
    FROM days LEFT JOIN ads.spend USING (date)
    GROUP BY date
),
earned AS (
    SELECT date, whole_sum(revenue, original_revenue) AS revenue
    FROM days LEFT JOIN ads.revenue USING (date)
    GROUP BY date
)
SELECT date,
    if(has_spend, spend, NULL) AS spend,
    if(has_revenue, revenue, NULL) AS ad_revenue,
    if(has_sales, sales, NULL) AS attributed_sales,
    $currency AS currency,
    coalesce(all_stored AND (has_spend OR has_revenue), false)
        AND spent.spend + spent.sales + earned.revenue IS NOT NULL AS complete
FROM spent JOIN earned USING (date) LEFT JOIN feeds USING (date)
