-- A view in DuckDB and in Postgres. Without NOT MATERIALIZED, a filter on the date would not reach the tables.
WITH
campaigns AS NOT MATERIALIZED (
    SELECT date, source, account_id, ad_product, campaign_id, original_currency, client, account_name, portfolio,
        campaign_name, impressions, clicks, orders, original_sales, original_spend, sales, spend, currency,
        coalesce(campaign_id, 'named ' || campaign_name) AS campaign  -- the console's reports have no ids
    FROM ads.spend
    WHERE ad_product IS NOT NULL
),
parts AS NOT MATERIALIZED (
    SELECT feed.date, source, account_id, ad_product, currency AS original_currency, {details},
        coalesce(campaign_id, 'named ' || campaign_name) AS campaign,
        impressions, clicks, orders, sales AS original_sales, spend AS original_spend,
        CASE WHEN sales = 0 OR rate = 1 THEN sales ELSE (sales::float8 * rate)::numeric(18,6) END AS sales,
        CASE WHEN spend = 0 OR rate = 1 THEN spend ELSE (spend::float8 * rate)::numeric(18,6) END AS spend
    FROM ({feed}) AS feed
    LEFT JOIN ads.fx_rates AS rates ON rates.date = feed.date AND base = currency
),
sums AS NOT MATERIALIZED (
    SELECT date, source, account_id, ad_product, campaign, original_currency,
        sum(impressions) AS impressions, sum(clicks) AS clicks, sum(orders) AS orders,
        sum(original_sales)::numeric(18,6) AS original_sales, sum(original_spend)::numeric(18,6) AS original_spend,
        sum(sales)::numeric(18,6) AS sales, sum(spend)::numeric(18,6) AS spend
    FROM parts
    GROUP BY date, source, account_id, ad_product, campaign, original_currency
),
rest AS NOT MATERIALIZED (
    SELECT date, source, account_id, ad_product, campaign_id, original_currency, client, account_name, portfolio,
        campaign_name, currency, {no_details},
        campaigns.impressions - coalesce(sums.impressions, 0) AS impressions,
        campaigns.clicks - coalesce(sums.clicks, 0) AS clicks,
        campaigns.orders - coalesce(sums.orders, 0) AS orders,
        campaigns.original_sales - coalesce(sums.original_sales, 0) AS original_sales,
        campaigns.original_spend - coalesce(sums.original_spend, 0) AS original_spend,
        campaigns.sales - coalesce(sums.sales, 0) AS sales,
        campaigns.spend - coalesce(sums.spend, 0) AS spend
    FROM campaigns LEFT JOIN sums USING (date, source, account_id, ad_product, campaign, original_currency)
)
SELECT date, source, account_id, ad_product, campaign_id, original_currency, client, account_name, portfolio,
    campaign_name, currency, {details},
    parts.impressions, parts.clicks, parts.orders, parts.original_sales, parts.original_spend, parts.sales, parts.spend
FROM campaigns JOIN parts USING (date, source, account_id, ad_product, campaign, original_currency)
UNION ALL
SELECT * FROM rest WHERE original_spend <> 0 OR original_sales <> 0 OR orders <> 0 OR clicks <> 0 OR impressions <> 0
